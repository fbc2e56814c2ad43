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
  std::size_t rounds = 15;  // the least, for a case that stays suspect
  Seconds patience{120};    // how long to go on beyond them, while a verdict is open or the machine is busy
  /// The backends whose BASE build is at hand; see label_of_base_build.
  std::set<std::string> base_builds = {};
};

/// Measures these rows' cases anew, each on its own platform, and returns a row for each in the same order.
using MeasureAgain = std::function<std::vector<Row>(const std::vector<const Row*>& rows, int rounds)>;

/// Compares, and measures the suspects in passes of three rounds until each is cleared or proven slower. Slow
/// rounds may be a busy neighbour's doing, so cases that are not suspect are measured between them as
/// controls, and so is BASE's build where the plan has it. Sides that were measured in one run are both
/// measured again instead. The new rounds replace those that raised the suspicion, which were picked for
/// being slow.
Comparison compare_and_remeasure(std::span<Pair> pairs, const Criteria& criteria, const RemeasurePlan& plan,
                                 const MeasureAgain& measure_again);

}  // namespace dnnsweep
