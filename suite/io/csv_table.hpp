// Reading CSV by column name, also after a spreadsheet or pandas has saved it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "suite/io/decimal_mark.hpp"
#include "suite/io/input_error.hpp"

namespace dnnsweep {

/// What becomes of the last row of a file that ends in the middle of it.
enum class TruncatedRow { refuse, drop };

/// Accepts commas, semicolons or tabs; decimal points or commas; titles above the header; and blank rows.
/// Anything else is an InputError that names file and line. It is for one thread, and is fastest row by row.
class CsvTable {
 public:
  /// The header is the first line that has all the `required` columns.
  static CsvTable read(const std::filesystem::path& path, const std::vector<std::string_view>& required);
  /// The same from a file's bytes; `name` is for messages.
  CsvTable(std::string name, std::string bytes, const std::vector<std::string_view>& required,
           TruncatedRow truncated = TruncatedRow::refuse);

  /// As the file spells them.
  const std::vector<std::string>& columns() const { return columns_; }
  /// `name` is in snake case. The file's letter case does not matter, nor a space or hyphen for "_".
  std::optional<std::size_t> find(std::string_view name) const;
  std::size_t size() const { return lines_.size(); }
  unsigned line_of(std::size_t row) const { return lines_.at(row); }
  /// The error that TruncatedRow::drop has withheld; empty if the file is whole.
  const std::string& truncation() const { return truncation_; }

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

  /// Returns the memory of the rows before this one to the system. They must not be read again.
  void discard_before(std::size_t row);
  /// Throws InputError as "file:line: cause".
  [[noreturn]] void refuse(std::size_t row, std::string_view cause) const;

 private:
  void add_row(std::span<const std::string_view> fields, unsigned line);
  DecimalMark decimal_mark_for(std::string_view cell, std::size_t column) const;
  std::string plain_number(std::string_view cell, std::size_t row, std::size_t column) const;
  double number(std::string_view cell, std::size_t row, std::size_t column) const;

  std::string name_;
  std::string truncation_;
  std::vector<std::string> columns_;
  std::string text_;                    // the file, then overwritten by its cells, each ending in a zero byte
  std::vector<std::size_t> starts_{0};  // of each row in text_, and the end of the last
  std::vector<unsigned> lines_;         // of each row in the file
  char separator_ = ',';
  /// The cells that show a decimal point, less those that show a decimal comma.
  std::vector<std::int64_t> points_in_column_;
  std::int64_t points_in_file_ = 0;
  mutable std::optional<std::size_t> split_row_;
  mutable std::vector<std::size_t> cell_starts_;  // of that row, and its end
};

}  // namespace dnnsweep
