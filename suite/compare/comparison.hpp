// The verdicts on all pairs, and the gate's decision.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "suite/compare/allowances.hpp"
#include "suite/compare/changes.hpp"

namespace dnnsweep {

struct Criteria {
  double threshold = 0.05;
  std::optional<double> drift = {};  // absent: none within one run, or else as the baseline shows or assumed
  bool strict = false;               // `inconclusive` fails the gate too
  std::vector<Allowance> allowances = {};
};

struct Finding {
  const Pair* pair = nullptr;
  Verdict verdict = Verdict::inconclusive;
  std::optional<double> speedup = {};
  std::optional<Interval> interval = {};
  std::optional<double> base_ms = {};  // of a step, as the speedup compares them
  std::optional<double> new_ms = {};
  std::optional<double> new_value = {};  // in the unit of the metric
  bool possible_regression = false;      // see Change, also for the next two
  std::optional<double> reference_slowdown = {};
  bool paired = false;
  /// A fraction, against the baseline's rows even where the speedup is against its build.
  double baseline_slowdown = 0;
  bool far_slower = false;  // see common_slowdown.hpp
  bool unverified = false;  // see WorkCheck
  bool allowed = false;
  bool fails_gate = false;
  std::string note = {};
};

struct Comparison {
  std::vector<Finding> findings;  // the worst first
  std::size_t matched = 0;        // pairs with times on both sides, for the same work
  std::optional<double> geometric_mean;
  Metric metric = Metric::time;
  bool interleaved = false;  // the sides were measured in one run
  std::vector<std::string> differences;
  std::vector<std::string> common_slowdowns;  // see common_slowdown.hpp
  std::vector<std::string> remarks;

  std::size_t count(Verdict verdict) const;
  bool passes_gate() const;
};

/// The findings point into `pairs`.
Comparison compare(std::span<const Pair> pairs, const Criteria& criteria,
                   const EstimateBaseline& estimate_baseline = {});

}  // namespace dnnsweep
