// Attention in which Q, K and V have the same number of heads.
#pragma once

#include "models/graph/op_rules.hpp"

namespace dnnsweep {

/// The shape of attention's result, for an input that contains `parts` of Q, K and V.
inline Shape attended_shape(const Tensor& input, std::int64_t parts, std::int64_t heads) {
  const Shape& in = shape_of_rank(input, 3);
  const std::int64_t width = in[2] / parts;
  expect_shape(input, {in[0], in[1], width * parts});
  expect(width % heads == 0, "heads ({}) must divide embedding ({})", {heads, width});
  return {in[0], in[1], width};
}

/// Multi-head attention with scores scaled by 1 / sqrt(E / heads), giving [batch, length, E].
/// Without `memory`, the input is Q, K and V concatenated: [batch, length, 3E].
/// With it, the input is Q and the memory is K and V: [batch, length, E] and [batch, memory length, 2E].
struct Attention {
  static constexpr std::string_view name = "attention";
  TensorId input{};
  std::optional<TensorId> memory = {};
  std::int64_t heads = 1;
  bool causal = false;  // only without `memory`

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(input), DNNSWEEP_FIELD(memory), DNNSWEEP_FIELD(heads), DNNSWEEP_FIELD(causal);
  }
  Shape shape(const Tensors& tensors) const {
    Shape out = attended_shape(tensors[input], memory ? 1 : 3, heads);
    if (memory) {
      expect(!causal, "attention to a memory cannot be causal");
      expect_shape(tensors[*memory], {out[0], shape_of_rank(tensors[*memory], 3)[1], 2 * out[2]});
    }
    return out;
  }
  std::int64_t multiply_adds(const Tensors& tensors) const {
    const Shape out = shape(tensors);
    const std::int64_t keys = tensors[memory.value_or(input)].shape[1];
    // Two matmuls; under the mask a token sees (keys + 1) / 2 positions on average.
    return product({element_count(out), causal ? keys + 1 : 2 * keys});
  }
};

/// [batch, 1, 3E] -> [batch, 1, E]: one token attends to a cache and to itself. The backend fills the cache
/// once from the K and V of `past`; every step writes the new K and V into its last position.
struct CachedAttention {
  static constexpr std::string_view name = "cached_attention";
  TensorId input{};
  std::optional<TensorId> past = {};  // [batch, length - 1, 3E], from the prefill; absent for length 1
  std::int64_t heads = 1;

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(input);
    DNNSWEEP_FIELD(past, .from_prefill = true);
    DNNSWEEP_FIELD(heads);
  }
  OpTraits traits() const { return {.mode = Mode::decode}; }
  Shape shape(const Tensors& tensors) const {
    expect(!past || tensors[*past].shape.size() == 3, "past must have 3 axes");
    Shape out = attended_shape(tensors[input], 3, heads);
    expect_shape(tensors[input], {out[0], 1, 3 * out[2]});
    expect_shape(tensors, past, {out[0], length(tensors) - 1, 3 * out[2]});
    return out;
  }
  std::int64_t multiply_adds(const Tensors& tensors) const {
    return product({element_count(shape(tensors)), 2, length(tensors)});
  }
  std::int64_t reads(const Tensors& tensors) const {
    return sum({tensors[input].size(), loaded_cache_size(tensors)});
  }
  /// Each cached value takes one multiply-add.
  std::int64_t loaded_cache_size(const Tensors& tensors) const { return multiply_adds(tensors); }
  /// The positions in the cache, the new one included.
  std::int64_t length(const Tensors& tensors) const { return past ? tensors[*past].shape[1] + 1 : 1; }
};

}  // namespace dnnsweep
