// Whether merged rows are one whole sweep, measured in one way.
#pragma once

#include <string>
#include <vector>

#include "suite/results/merge.hpp"

namespace dnnsweep {

/// Warns of each backend whose rows differ in device, library or method.
void find_mixtures(Merged& merged);

/// Names the missing cases where they are `expected`. Otherwise the rows' `shard` and `sweep_cases` tell
/// which shards are missing, and how many cases.
void find_gaps(Merged& merged, const std::vector<Case>& expected);

/// "onednn with 2 threads".
std::string backend_and_threads(const Row& row);
/// "CASE on onednn with 2 threads".
std::string case_and_platform(const Row& row);
/// The title, and under it as many of the items as a person would read.
std::string listing(const std::string& title, const std::vector<std::string>& items);

}  // namespace dnnsweep
