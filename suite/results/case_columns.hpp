// Reads a case from the CSV columns that are named after its keys.
#pragma once

#include "models/case.hpp"
#include "suite/io/csv_table.hpp"

namespace dnnsweep {

/// One cell, as a value of the key's type. Unset if the cell is empty or the column is absent. Throws
/// InputError for a malformed number and ModelError for a value that the key does not take.
Value read_value(const KeyInfo& key, const CsvTable& table, std::size_t row,
                 std::optional<std::size_t> column);

/// The case of an id in a file, whose letter case may have been changed. Throws as Case::from_id() does.
Case read_id(std::string_view id);

/// The table must outlive this object.
class CaseColumns {
 public:
  explicit CaseColumns(const CsvTable& table);

  std::optional<std::size_t> column_of(Key key) const { return columns_.at(static_cast<std::size_t>(key)); }
  /// The case of one row, with defaults for the keys that the row lacks. Throws as read_value() and
  /// complete() do.
  Case read(std::size_t row) const;

 private:
  const CsvTable& table_;
  std::vector<std::optional<std::size_t>> columns_;
};

}  // namespace dnnsweep
