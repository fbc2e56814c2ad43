#include "backends/lowering/quantise.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace dnnsweep {
namespace {

float rounded_to_bf16(float x) {
  const auto bits = std::bit_cast<std::uint32_t>(x);
  return std::bit_cast<float>((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000);
}

float largest_input(Precision precision) {
  switch (precision) {
    case Precision::int8:
      return 127;
    case Precision::fp8:
      return 448;
    case Precision::fp32:
    case Precision::tf32:
    case Precision::bf16:
    case Precision::fp16:
    case Precision::w8a16:
    case Precision::w4a16:
      throw std::logic_error("this precision does not quantise inputs");
  }
  unknown_value(precision);
}

}  // namespace

// The bits of magnitudes sort as the magnitudes do, and a maximum of integers vectorises.
float largest_magnitude(std::span<const float> values) {
  std::int32_t largest = 0;
  for (const float value : values)
    largest = std::max(largest, std::bit_cast<std::int32_t>(value) & 0x7FFFFFFF);
  return std::bit_cast<float>(largest);
}

float power_of_two_scale(Precision precision, float largest) {
  if (largest == 0 || !std::isfinite(largest)) return 1;
  const float limit = largest_input(precision);
  const float scale = std::ldexp(1.F, std::ilogb(largest) - std::ilogb(limit));
  return largest / scale <= limit ? scale : 2 * scale;
}

float integer_scale(const IntegerFormat& format, float largest) {
  const float exact = largest / static_cast<float>(format.largest);
  const float scale = format.bf16_scales ? rounded_to_bf16(exact) : exact;
  return scale == 0 ? 1 : scale;
}

void quantise_row(const IntegerFormat& format, std::span<const float> weights,
                  std::span<std::int8_t> integers, std::span<float> scales) {
  constexpr float rounder = 0x1.8p23F;  // adding it rounds to an integer
  const std::size_t size = format.group == 0 ? weights.size() : format.group;
  const int largest = format.largest;
  for (std::size_t first = 0; first < weights.size(); first += size) {
    const std::span<const float> group = weights.subspan(first, std::min(size, weights.size() - first));
    const float scale = scales[first / size] = integer_scale(format, largest_magnitude(group));
    std::int8_t* out = &integers[first];
    for (const float weight : group) {
      const auto nearest = static_cast<int>(weight / scale + rounder - rounder);
      *out++ = static_cast<std::int8_t>(std::clamp(nearest, -largest, largest));
    }
  }
}

}  // namespace dnnsweep
