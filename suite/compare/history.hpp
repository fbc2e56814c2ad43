// A machine's speed over time.
#pragma once

#include "suite/compare/comparison.hpp"
#include "suite/compare/provenance.hpp"
#include "suite/compare/study.hpp"

namespace dnnsweep {

/// One pass over the cases: a run, with the runs after it that repeat none of its cases, as shards do.
struct TrendPoint {
  Rows rows;  // those with a speed, oldest first
  // Of the speedups of its cases, each over its own first timing on the same machine:
  std::size_t cases = 0;
  double speed = 1;  // the geometric mean
  double low = 1;    // the 10th percentile
  double high = 1;   // the 90th

  const Row& first() const { return *rows.front(); }
};

struct Trend {
  std::size_t history = 0;
  const Group* group = nullptr;  // null for all cases
  std::vector<TrendPoint> points;
};

/// Each history over all its cases, then over those of each group, where that has at least two points. Rows
/// without a time are ignored.
std::vector<Trend> trends(const Study& study);

/// Leaves out the cases that the two measured on different machines, as shards may.
Comparison compare_runs(const Rows& earlier, const Rows& later);

/// The run that fell furthest below an earlier one.
struct Setback {
  const TrendPoint* before;  // the last run before it that was nearer to the earlier best than to it
  const TrendPoint* onset;   // the next one
  const TrendPoint* worst;
  double depth;  // the worst's speed as a share of the earlier best
};

/// Nothing if no run is slower than an earlier one.
std::optional<Setback> worst_run(const Trend& trend);

}  // namespace dnnsweep
