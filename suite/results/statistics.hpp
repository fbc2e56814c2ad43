// Summaries of a list of numbers, which must not be empty.
#pragma once

#include <utility>
#include <vector>

namespace dnnsweep {

/// Hyndman and Fan's definition 8, which is median-unbiased. `share` is from 0 to 1.
double quantile(std::vector<double> values, double share);

inline double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

double geometric_mean(const std::vector<double>& ratios);

}  // namespace dnnsweep
