// Finds the totals and averages that spreadsheets and pandas put among the rows of a table.
#pragma once

#include <map>
#include <set>
#include <span>

#include "suite/io/csv_table.hpp"

namespace dnnsweep {

/// Those of `rows` that summarise others, each with its label. The label, such as "Total" or "Mean", may be
/// in any column, except one that has such a word in all of `rows`: that column names a statistic or a
/// setting. Labels that may also be values or remarks, such as "Max" or "A100 Total", count only in a row's
/// first filled cell and in the `mapped` columns.
std::map<std::size_t, std::string_view> find_summary_rows(const CsvTable& table,
                                                          std::span<const std::size_t> rows,
                                                          const std::set<std::size_t>& mapped);

}  // namespace dnnsweep
