// A table that, on a terminal, prints what its rows have in common only once.
#pragma once

#include "suite/io/table.hpp"

namespace dnnsweep {

/// How a column is shown on a terminal.
enum class ColumnRole {
  value,     // as it is
  key,       // in the title where it is constant, and otherwise as a leading column; empty cells are ignored
  platform,  // like a key, but the last choice for splitting a table, so that platforms stay side by side
  id,        // not at all, because the keys say the same
  note,      // as a footnote
  footnote,  // as a footnote, and in a pipe too
};

struct TableColumn {
  Heading heading;
  ColumnRole role = ColumnRole::value;
};

struct TableRow {
  Cells cells;             // one for each column
  std::string group = {};  // rows of different groups never share a table on a terminal
};

/// For a pipe, one table. For a terminal, one table for each group, in the order of their first rows, with
/// the constant keys as its title. A table that is too wide is split by the key with the fewest values.
std::string format_grouped_table(const std::vector<TableColumn>& columns, std::vector<TableRow> rows,
                                 const Screen& screen);

}  // namespace dnnsweep
