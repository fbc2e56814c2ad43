// The operands of a matmul or convolution in int8 and fp8.
#pragma once

#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {

/// The type of the weights, and of inputs that may be negative.
Type eight_bit_type(Precision precision);

/// On AVX2 without VNNI, oneDNN's int8 matmul packs its weight again in every call, and its 1 x 1 convolution
/// does not.
bool runs_dense_as_conv(Precision precision);

/// What to multiply the integer weights of a convolution by. Without VNNI, oneDNN halves them if the inputs
/// are signed. Doubled, they stay exact.
int conv_weight_factor(Type input);

/// Emits the step that quantises `size` activations, and returns their 8-bit form.
Buffer emit_quantised(CpuLowering& cpu, Buffer values, std::int64_t size, Precision precision, float scale);

/// Generates and quantises rows of a weight, in setup steps that use scales() and common_scale().
class EightBitWeight {
 public:
  /// Integers are stored times `factor`.
  EightBitWeight(CpuLowering& cpu, TensorId id, Precision precision, float input_scale, int factor);

  /// fp32, for each row: what its sums are multiplied by.
  Buffer scales() const { return scales_; }
  /// The one scale of a weight in fp8.
  Buffer common_scale() const { return common_scale_; }
  /// Writes the rows consecutively, and their scales.
  void write(Range rows, std::byte* to) const;

 private:
  void emit_common_scale(CpuLowering& /*cpu*/, std::int8_t /*element*/) {}
  void emit_common_scale(CpuLowering& cpu, E4m3 element);
  /// These return the row's scale.
  float quantise(std::span<const float> values, std::int8_t* to) const;
  float quantise(std::span<const float> values, E4m3* to) const;

  const Tensor* tensor_;
  std::int64_t seed_;
  Precision precision_;
  float input_scale_;
  int factor_;
  Buffer scales_, common_scale_;
};

}  // namespace dnnsweep::onednn
