// The ops that only copy values.
#pragma once

#include "models/graph/op_rules.hpp"

namespace dnnsweep {

/// Concatenates images along their channels.
struct Concat {
  static constexpr std::string_view name = "concat";
  std::vector<TensorId> inputs;

  static void fields(auto& op, auto&& visit) { DNNSWEEP_FIELD(inputs); }
  Shape shape(const Tensors& tensors) const { return side_by_side(tensors, inputs); }
};

/// Nearest 2x upsampling, cropped to size x size: out[y, x] = in[y / 2, x / 2].
struct Upsample {
  static constexpr std::string_view name = "upsample";
  TensorId input{};
  std::int64_t size = 0;  // twice the input's, or one less

  static void fields(auto& op, auto&& visit) { DNNSWEEP_FIELD(input), DNNSWEEP_FIELD(size); }
  Shape shape(const Tensors& tensors) const {
    const Shape& in = shape_of_rank(tensors[input], 4);
    expect_shape(tensors[input], {in[0], in[1], (size + 1) / 2, (size + 1) / 2});
    return {in[0], in[1], size, size};
  }
};

/// [batch, length, E] -> [batch, 1, E]. It has no backward pass.
struct LastPosition {
  static constexpr std::string_view name = "last_position";
  TensorId input{};

  static void fields(auto& op, auto&& visit) { DNNSWEEP_FIELD(input); }
  OpTraits traits() const { return {.mode = Mode::prefill}; }
  Shape shape(const Tensors& tensors) const {
    const Shape& in = shape_of_rank(tensors[input], 3);
    return {in[0], 1, in[2]};
  }
  std::int64_t reads(const Tensors& tensors) const { return element_count(shape(tensors)); }
};

}  // namespace dnnsweep
