#include "tests/backends/reference_quantised.hpp"

#include <algorithm>
#include <cmath>
#include <span>

namespace dnnsweep::testing {
namespace {

double largest_of(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

double rounded_to_e4m3(double x) {
  return std::abs(x) < 0x1p-6 ? std::nearbyint(x * 512) / 512
                              : std::clamp(rounded_to_bits(x, 4), -448.0, 448.0);
}

void quantise_group(std::span<double> group, Precision precision) {
  const float limit = precision == Precision::int8 ? 63 : precision == Precision::w8a16 ? 127 : 7;
  auto scale = static_cast<float>(largest_of(group)) / limit;
  if (precision != Precision::int8) scale = static_cast<float>(rounded_to_bits(scale, 8));
  if (scale == 0) return;
  for (double& value : group)
    value = double{scale} * std::nearbyint(std::clamp(static_cast<float>(value) / scale, -limit, limit));
}

}  // namespace

double rounded_to_bits(double x, int bits) {
  int exponent = 0;
  const double fraction = std::frexp(x, &exponent);
  return std::ldexp(std::nearbyint(std::ldexp(fraction, bits)), exponent - bits);
}

Values quantised_weight(Values weight, std::int64_t outputs, Precision precision) {
  if (precision == Precision::fp8) return quantised_input(weight, weight, precision);
  const std::size_t inputs = weight.size() / outputs;
  const std::size_t group = precision == Precision::w4a16 ? 32 : inputs;
  for (std::size_t row = 0; row < weight.size(); row += inputs) {
    for (std::size_t first = 0; first < inputs; first += group)
      quantise_group(std::span(weight).subspan(row + first, std::min(group, inputs - first)), precision);
  }
  return weight;
}

Values quantised_input(Values input, const Values& unquantised, Precision precision) {
  if (precision != Precision::int8 && precision != Precision::fp8) return input;
  const double largest = largest_of(unquantised);
  double scale = 0x1p-100;
  while (largest / scale > (precision == Precision::fp8 ? 448 : 127)) scale *= 2;
  for (double& x : input) {
    x = scale * (precision == Precision::fp8 ? rounded_to_e4m3(x / scale)
                                             : std::nearbyint(std::clamp(x / scale, -128.0, 127.0)));
  }
  return input;
}

}  // namespace dnnsweep::testing
