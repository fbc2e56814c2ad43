// Measuring the cases that look slower again, before a gate fails on them.
#pragma once

#include <functional>
#include <set>
#include <span>
#include <vector>

#include "suite/compare/comparison.hpp"
#include "suite/io/quantity.hpp"

namespace dnnsweep {

struct RemeasurePlan {
  std::size_t rounds = 15;  // the least, for a case that stays a possible regression
  Seconds patience{120};    // how long to go on beyond them, while a verdict is open or the machine is busy
  /// The backends whose baseline build is available; see label_of_baseline_build.
  std::set<std::string> baseline_builds = {};
};

/// Measures these rows' cases anew, each on its own platform, and returns a row for each in the same order.
using MeasureAgain = std::function<std::vector<Row>(const std::vector<const Row*>& rows, int rounds)>;

/// Compares, and re-measures each possible regression in passes of three rounds until it is cleared or proven
/// slower. A noisy neighbour may cause slow rounds, so unchanged reference cases are measured between them,
/// and so is the baseline's build where the plan has it. Sides that were measured in one run are both
/// re-measured instead. The new rounds replace the old ones, which were selected for being slow.
Comparison compare_and_remeasure(std::span<Pair> pairs, const Criteria& criteria, const RemeasurePlan& plan,
                                 const MeasureAgain& measure_again);

}  // namespace dnnsweep
