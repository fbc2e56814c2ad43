// Measuring the cases that look slower again, before a gate fails on them.
#pragma once

#include <deque>
#include <functional>
#include <set>
#include <vector>

#include "suite/compare/comparison.hpp"
#include "suite/io/quantity.hpp"

namespace dnnsweep {

struct RemeasurePlan {
  std::size_t rounds = 15;  // the least, for a case that is not cleared
  Seconds patience{120};    // how long to go on beyond them, while a case looks slower
  /// The backends whose baseline build is available.
  std::set<std::string> baseline_builds = {};
};

/// The label of the baseline's build among the backends, beside the candidate's `label`.
inline std::string label_of_baseline_build(const std::string& label) { return label + ".base"; }

/// Measures these rows' cases anew, each on its own platform, and returns a row for each in the same order.
using MeasureAgain = std::function<std::vector<Row>(const Rows& rows, int rounds, Seconds least_sample_time)>;

/// Compares, and re-measures each possible regression in passes of three rounds. Each round is paired with
/// one of the baseline's build, if the plan has it or the sides are of one run. The findings point to new
/// rows, which are added to `storage`. Throws InputError if the device, library or environment is not the
/// rows'.
Comparison compare_and_remeasure(std::vector<Pair> pairs, const Criteria& criteria, const RemeasurePlan& plan,
                                 const MeasureAgain& measure_again, std::deque<Row>& storage);

}  // namespace dnnsweep
