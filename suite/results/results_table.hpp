// The table and the summary that follow a run.
#pragma once

#include <span>
#include <string>

#include "suite/io/screen.hpp"
#include "suite/results/row.hpp"

namespace dnnsweep {

/// Messages become footnotes. Of a long file, only the failures and then the first rows are shown.
std::string format_results_table(std::span<const Row> rows, const Screen& screen);

/// "14 rows (12 ok, 2 out_of_memory)".
std::string count_statuses(std::span<const Row> rows);

}  // namespace dnnsweep
