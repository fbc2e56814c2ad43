// Summaries of a list of numbers, which must not be empty.
#pragma once

#include <utility>
#include <vector>

namespace dnnsweep {

/// Hyndman and Fan's definition 8, which is median-unbiased. `share` is from 0 to 1.
double quantile(std::vector<double> values, double share);

inline double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

/// Of an even number of values, the lower of the middle two.
double lower_median(std::vector<double> values);

/// The standard deviation of a normal distribution over its median absolute deviation.
inline constexpr double deviations_per_mad = 1.4826;

/// The standard deviation of the values' logarithms, from their median absolute deviation.
double deviation_of_logarithms(std::vector<double> values);

double geometric_mean(const std::vector<double>& ratios);

}  // namespace dnnsweep
