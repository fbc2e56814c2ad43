// The ops on heads of queries that share their keys and values.
#pragma once

#include "models/graph/op_rules.hpp"

namespace dnnsweep {

/// An op on [batch, length, (heads + 2 kv_heads) * D], which is the heads of Q, of K and of V in that order.
/// Query head h goes with key/value head h / (heads / kv_heads).
struct GroupedHeads {
  TensorId input{};
  std::int64_t heads = 1;
  std::int64_t kv_heads = 1;

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(input), DNNSWEEP_FIELD(heads), DNNSWEEP_FIELD(kv_heads);
  }
  /// D. Throws ModelError if the input does not have these heads.
  std::int64_t head_size(const Tensors& tensors) const {
    expect(kv_heads >= 1 && heads >= 1 && heads % kv_heads == 0, "kv_heads ({}) must divide heads ({})",
           {kv_heads, heads});
    const std::int64_t width = shape_of_rank(tensors[input], 3)[2], count = heads + 2 * kv_heads;
    expect(width % count == 0, "{} has width {}, which is not {} heads", {tensors[input], width, count});
    return width / count;
  }
};

/// Rotary positions on every head of Q and K, after its RMS norm if there are scales. V passes through. At
/// position p, the pair (x[j], x[j + D / 2]) is rotated by the angle p * base^(-2j / D).
struct Rotary : GroupedHeads {
  static constexpr std::string_view name = "rotary";
  static constexpr double base = 10000;
  std::int64_t first_position = 0;
  std::optional<TensorId> query_scale = {};  // [D]; both scales or neither
  std::optional<TensorId> key_scale = {};
  double epsilon = 1e-5;

  static void fields(auto& op, auto&& visit) {
    GroupedHeads::fields(op, visit);
    DNNSWEEP_FIELD(first_position, .least = 0);
    DNNSWEEP_FIELD(query_scale, Role::parameter);
    DNNSWEEP_FIELD(key_scale, Role::parameter);
    DNNSWEEP_FIELD(epsilon);
  }
  Shape shape(const Tensors& tensors) const {
    const std::int64_t size = head_size(tensors);
    expect(size % 2 == 0, "head_size ({}) must be even", {size});
    expect(query_scale.has_value() == key_scale.has_value(), "Q and K must both have a scale");
    expect_shape(tensors, query_scale, {size});
    expect_shape(tensors, key_scale, {size});
    return tensors[input].shape;
  }
};

/// Causal attention with scores scaled by 1 / sqrt(D), giving [batch, length, heads * D].
struct GroupedAttention : GroupedHeads {
  static constexpr std::string_view name = "grouped_attention";
  bool writes_cache = false;  // every step also stores K and V in memory that outlives it

  static void fields(auto& op, auto&& visit) {
    GroupedHeads::fields(op, visit), DNNSWEEP_FIELD(writes_cache);
  }
  Shape shape(const Tensors& tensors) const {
    const std::int64_t size = head_size(tensors);
    return {tensors[input].shape[0], tensors[input].shape[1], heads * size};
  }
  std::int64_t multiply_adds(const Tensors& tensors) const {
    const Shape out = shape(tensors);
    return product({element_count(out), out[1] + 1});
  }
  std::int64_t cache_size(const Tensors& tensors) const {
    return writes_cache ? product({tensors[input].rows(), 2, kv_heads, head_size(tensors)}) : 0;
  }
  void check(const auto& graph) const {
    expect(!writes_cache || graph.settings.mode == Mode::prefill, "writes_cache needs the mode prefill");
  }
};

/// The same for one token, which attends to a cache and to itself. The backend seeds the cache once, as
/// `keys` and `values` are seeded; every step writes the new K and V into its last position.
struct GroupedCachedAttention : GroupedHeads {
  static constexpr std::string_view name = "grouped_cached_attention";
  std::optional<TensorId> keys = {};  // [batch * kv_heads, length - 1, D]; both are absent for length 1
  std::optional<TensorId> values = {};

  static void fields(auto& op, auto&& visit) {
    GroupedHeads::fields(op, visit);
    DNNSWEEP_FIELD(keys, .role = Role::input, .is_cache = true);
    DNNSWEEP_FIELD(values, .role = Role::input, .is_cache = true);
  }
  OpTraits traits() const { return {.mode = Mode::decode}; }
  Shape shape(const Tensors& tensors) const {
    expect(!keys || tensors[*keys].shape.size() == 3, "keys must have 3 axes");
    const std::int64_t size = head_size(tensors);
    const Shape& in = tensors[input].shape;
    expect_shape(tensors[input], {in[0], 1, in[2]});
    expect(keys.has_value() == values.has_value(), "a cache needs both keys and values");
    for (const auto& part : {keys, values})
      expect_shape(tensors, part, {in[0] * kv_heads, length(tensors) - 1, size});
    return {in[0], 1, heads * size};
  }
  std::int64_t multiply_adds(const Tensors& tensors) const {
    return product({element_count(shape(tensors)), 2, length(tensors)});
  }
  /// The positions in the cache, the new one included.
  std::int64_t length(const Tensors& tensors) const { return keys ? tensors[*keys].shape.at(1) + 1 : 1; }
};

}  // namespace dnnsweep
