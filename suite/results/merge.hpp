// Joining the files of a sweep's shards.
#pragma once

#include <string>
#include <vector>

#include "suite/results/row.hpp"

namespace dnnsweep {

struct Merged {
  /// In the files' order, with one row for each case, backend, thread count and device.
  std::vector<Row> rows;
  /// For the user: torn files, doubled cases, and mixed devices or methods.
  std::vector<std::string> warnings;
  /// For the user: what the sweep still lacks.
  std::vector<std::string> gaps;
};

/// Of doubled rows it keeps an `ok` one before a finding, that before a failure, and then the latest.
/// `expected` is the sweep's cases, or empty where they are not known. Throws InputError.
Merged merge_results(const std::vector<std::string>& files, const std::vector<Case>& expected = {});

}  // namespace dnnsweep
