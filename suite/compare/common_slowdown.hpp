// A slowdown of every case that is too large for drift. Reference cases and the baseline's build cannot
// excuse it, because a cause that they share, such as a library or a driver, slows them too.
#pragma once

#include <span>

#include "suite/compare/comparison.hpp"

namespace dnnsweep {

/// As a fraction: the threshold plus twice the drift, and at least 25%.
double common_slowdown_limit(double threshold, double drift);

/// Sets `far_slower` on the findings of each platform whose cases are all beyond the limit, and returns a
/// sentence for each such platform. The findings must be those with times for the same work.
std::vector<std::string> mark_common_slowdowns(std::span<Finding> findings, double limit);

}  // namespace dnnsweep
