// Filtering and sorting rows of text cells, as numbers where the cells are numbers.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "suite/io/table.hpp"

namespace dnnsweep {

/// The index of a column, in any letter case. Throws InputError that begins with `place`.
std::size_t find_column(std::span<const std::string> columns, std::string_view name, std::string_view place);

/// COLUMN, then one of < <= > >= = != ~, then a value. `~` means "contains". Text is compared in lower case.
class Condition {
 public:
  /// Throws InputError.
  Condition(const std::string& text, std::span<const std::string> columns);

  std::size_t column() const { return column_; }
  bool compares_numbers() const;
  /// An empty cell is neither below nor above anything. Throws InputError if a number is ordered against
  /// text.
  bool holds_for(std::string_view cell) const;

 private:
  std::string place_;
  std::size_t column_ = 0;
  std::string relation_;
  std::string value_;
};

/// COLUMN ascends and -COLUMN descends. Empty cells come last either way.
struct SortKey {
  /// Throws InputError.
  SortKey(std::string_view text, std::span<const std::string> columns);

  bool descends;
  std::size_t column;
};

/// The indices of the rows in sorted order. Ties keep their order.
std::vector<std::size_t> sorted_order(std::span<const Cells> rows, std::span<const SortKey> keys);

}  // namespace dnnsweep
