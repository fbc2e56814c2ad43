// Speed over time, where a platform has measured the same cases repeatedly.
#pragma once

#include "suite/analysis/study.hpp"

namespace dnnsweep::analysis {

/// One pass over the cases: a run, with the runs after it that repeat none of its cases, as shards do.
/// Speeds are relative to each case's first timing.
struct TrendPoint {
  const Row* first = nullptr;  // for its time, run and versions
  std::size_t cases = 0;
  double speed = 1;  // the geometric mean
  double low = 1;    // the 10th percentile
  double high = 1;   // the 90th
};

struct Trend {
  std::size_t trend_group = 0;  // see PlatformVariant
  std::vector<TrendPoint> points;
};

/// The trends that have at least two points. Rows without a time are ignored.
std::vector<Trend> trends(const Study& study, const Group& group);

}  // namespace dnnsweep::analysis
