// The table that every command uses for a list of cases.
#pragma once

#include "models/case.hpp"
#include "suite/io/grouped_table.hpp"

namespace dnnsweep {

struct CaseRow {
  const Case* spec;
  Cells cells;
  bool set_apart = false;  // on a terminal, such rows share no table with the others
};

/// On a terminal, the keys of the cases replace the column with ColumnRole::id, and models with the same
/// hyperparameters share a table. See format_grouped_table.
std::string format_case_table(std::vector<TableColumn> columns, std::vector<CaseRow> rows,
                              const Screen& screen);

}  // namespace dnnsweep
