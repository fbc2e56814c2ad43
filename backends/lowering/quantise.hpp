// The arithmetic of quantising: symmetric, with ties rounded to even.
#pragma once

#include <map>
#include <span>

#include "models/graph/quantisation.hpp"

namespace dnnsweep {

/// In int8 and fp8, the scale of each tensor that a quantised op takes as its input.
using InputScales = std::map<TensorId, float>;

float largest_magnitude(std::span<const float> values);

/// The least power of two that brings `largest`, a magnitude, within 127 for int8 or 448 for fp8; 1 for 0.
/// It is the scale of an input, and of a weight in fp8.
float power_of_two_scale(Precision precision, float largest);

/// The scale of integer weights whose largest magnitude is `largest`; 1 for 0.
float integer_scale(const IntegerFormat& format, float largest);

/// Quantises the weights of one output, and writes format.groups() scales.
void quantise_row(const IntegerFormat& format, std::span<const float> weights,
                  std::span<std::int8_t> integers, std::span<float> scales);

}  // namespace dnnsweep
