// The change of each pair that has times for the same work, by the estimator that suits how it was measured.
#pragma once

#include <functional>
#include <span>

#include "suite/compare/pairs.hpp"
#include "suite/compare/verdict.hpp"

namespace dnnsweep {

/// The machine is busy if the reference cases are this much slower than in the baseline.
inline constexpr double busy_slowdown = 0.05;

struct Change {
  Effect effect = {};
  double baseline_time = 0;  // of an example, in milliseconds, by the baseline's rows
  double candidate_time = 0;
  bool possible_regression = false;               // more rounds may prove it slower
  bool paired = false;                            // estimated from interleaved rounds of both builds
  std::optional<double> reference_slowdown = {};  // a fraction, for a case that was re-measured
};

struct Changes {
  std::vector<Change> cases = {};
  bool interleaved = false;    // the sides were measured in one run, so there is no drift between them
  double median_slowdown = 0;  // a logarithm
  // How far a whole run may drift, as fractions: by the baseline alone, and by both sides.
  double baseline_drift = 0;
  double drift = 0;
};

/// Gives the baseline's estimate for these pairs, so that a caller can compute it once for many comparisons.
using EstimateBaseline = std::function<SideEstimate(std::span<const Pair* const>)>;

/// There must be a pair. `threshold` and `drift` are fractions. Without `drift`, the sides show it.
Changes find_changes(std::span<const Pair* const> pairs, double threshold, std::optional<double> drift,
                     const EstimateBaseline& estimate_baseline = {});

}  // namespace dnnsweep
