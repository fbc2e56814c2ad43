// The text of a table whose rows are cases.
#pragma once

#include "models/case.hpp"
#include "suite/io/table.hpp"

namespace dnnsweep {

/// `cases` has the case of each row. On a terminal, their names and keys replace the column with
/// ColumnRole::id, and each of the table's groups is divided so that only models with the same
/// hyperparameters share a table.
std::string format_case_table(Table table, const std::vector<const Case*>& cases, const Screen& screen);

}  // namespace dnnsweep
