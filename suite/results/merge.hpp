// Joining the files of a sweep's shards.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "suite/results/row.hpp"

namespace dnnsweep {

struct Merged {
  /// All the rows of each file.
  std::vector<std::unique_ptr<const std::vector<Row>>> inputs;
  /// In the files' order, with one row for each case, platform and machine.
  std::vector<const Row*> rows;
  /// For the user: truncated files, duplicate rows, and mixed devices or methods.
  std::vector<std::string> warnings;
  /// For the user: what the sweep still lacks.
  std::vector<std::string> gaps;
};

/// What becomes of a shard's failure if another machine has measured the case.
enum class RetriedElsewhere { drop, keep };

/// Duplicates have the same case, platform and machine. Among them it prefers `ok`, then `out_of_memory` or
/// `unsupported`, then a failure, then the latest. `expected` is the sweep's cases, or empty where they are
/// not known. Throws InputError.
Merged merge_results(const std::vector<std::string>& files, const std::vector<Case>& expected = {},
                     RetriedElsewhere retried = RetriedElsewhere::drop);

}  // namespace dnnsweep
