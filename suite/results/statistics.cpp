#include "suite/results/statistics.hpp"

#include <algorithm>
#include <cmath>

namespace dnnsweep {

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  const auto count = static_cast<double>(values.size());
  const double place = std::clamp(count * share + (share + 1) / 3, 1.0, count) - 1;
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)], place - std::floor(place));
}

double lower_median(std::vector<double> values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

double deviation_of_logarithms(std::vector<double> values) {
  const double centre = lower_median(values);
  for (double& value : values) value = std::abs(std::log(value / centre));
  return deviations_per_mad * median(values);
}

double geometric_mean(const std::vector<double>& ratios) {
  double logarithms = 0;
  for (const double ratio : ratios) logarithms += std::log(ratio);
  return std::exp(logarithms / static_cast<double>(ratios.size()));
}

}  // namespace dnnsweep
