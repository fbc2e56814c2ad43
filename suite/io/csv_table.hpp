// Reading CSV by column name, also after a spreadsheet or pandas has saved it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "suite/io/decimal_mark.hpp"
#include "suite/io/input_error.hpp"

namespace dnnsweep {

/// The file ends in the middle of a row.
struct TruncatedRow : InputError {
  using InputError::InputError;
};

/// Accepts commas, semicolons or tabs; decimal points or commas; titles above the header; blank rows; and any
/// encoding that decode_text() does. Anything else is an InputError that names file and line.
class CsvTable {
 public:
  /// The header is the first line that has all the `required` columns.
  static CsvTable read(const std::filesystem::path& path, const std::vector<std::string_view>& required);
  /// The same from a file's bytes; `name` is for messages.
  CsvTable(std::string name, std::string bytes, const std::vector<std::string_view>& required);

  /// As the file spells them.
  const std::vector<std::string>& columns() const { return columns_; }
  /// `name` is in snake case. The file's letter case does not matter, nor a space or hyphen for "_".
  std::optional<std::size_t> find(std::string_view name) const;
  std::size_t size() const { return lines_.size(); }
  unsigned line_of(std::size_t row) const { return lines_.at(row); }

  /// `column` is what find() gave: every cell of a column that is not there is empty.
  std::string_view text(std::size_t row, std::optional<std::size_t> column) const;
  /// Whether the cell is empty, or is NaN, NA, null or a similar marker.
  bool is_missing(std::size_t row, std::optional<std::size_t> column) const;
  /// The cell's text, but a number has a decimal point and no grouping.
  std::string plain_text(std::size_t row, std::size_t column) const;
  /// Nothing for a missing cell.
  std::optional<double> real(std::size_t row, std::optional<std::size_t> column) const;
  std::optional<std::int64_t> integer(std::size_t row, std::optional<std::size_t> column) const;
  /// Numbers with spaces between them.
  std::vector<double> reals(std::size_t row, std::optional<std::size_t> column) const;

  /// Throws InputError as "file:line: cause".
  [[noreturn]] void refuse(std::size_t row, std::string_view cause) const;

 private:
  void add_row(const std::vector<std::string>& fields, unsigned line);
  DecimalMark find_decimal_mark(std::optional<std::size_t> column) const;
  DecimalMark decimal_mark_for(std::string_view cell, std::size_t column) const;
  std::string plain_number(std::string_view cell, std::size_t row, std::size_t column) const;
  double number(std::string_view cell, std::size_t row, std::size_t column) const;

  std::string name_;
  std::vector<std::string> columns_;
  std::vector<unsigned> lines_;    // of each row
  std::string cells_;              // all of them, row by row
  std::vector<std::size_t> ends_;  // of each cell in cells_
  char separator_ = ',';
  mutable std::map<std::optional<std::size_t>, DecimalMark> decimal_marks_;  // what find_decimal_mark() gave
};

}  // namespace dnnsweep
