// The speedup of one platform over another, on the workloads that both have timed.
#pragma once

#include <vector>

#include "suite/analysis/study.hpp"
#include "suite/results/same_work.hpp"

namespace dnnsweep::analysis {

struct PlatformPair {
  std::size_t platform = 0;
  std::size_t baseline = 0;
};

/// The ordered pairs that are analysed: all among the first twelve platforms, and each later one with the
/// first.
std::vector<PlatformPair> platform_pairs(const Study& study);

struct Speedup {
  const Row* row = nullptr;
  const Row* baseline = nullptr;
  WorkCheck work = {};

  /// Above 1 where the platform is faster than the baseline.
  double ratio() const { return *baseline->step_ms / *row->step_ms; }
};

/// Leaves out the workloads on which the two platforms are a mismatch.
std::vector<Speedup> speedups(const Group& group, PlatformPair pair);
/// Those that are a mismatch, or unverified, as indices into Group::workloads.
std::vector<std::size_t> workloads_with(bool WorkCheck::* outcome, const Group& group, PlatformPair pair);

/// The speedups of a pair, summarised over all groups.
struct PairSummary {
  PlatformPair pair;
  std::size_t common = 0;      // without the mismatches
  std::size_t unverified = 0;  // of those; see WorkCheck
  std::size_t faster = 0;      // cases in which the platform is faster
  std::size_t mismatches = 0;  // cases in which the two did not compute the same
  double mean_speedup = 1;     // geometric
};

/// Each pair once, its faster side as the platform. Pairs that use the maximum thread
/// counts come first, then those with the most cases.
std::vector<PairSummary> summarise_pairs(const Study& study);

}  // namespace dnnsweep::analysis
