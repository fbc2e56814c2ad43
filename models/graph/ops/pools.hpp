// The pools of images.
#pragma once

#include "models/graph/op_rules.hpp"

namespace dnnsweep {

enum class Pooling { max, average };
constexpr auto names(Pooling) { return name_list("max", "average"); }

/// A max pool ignores the padding. An average pool has no padding and rounds down.
struct Pool {
  static constexpr std::string_view name = "pool";
  TensorId input{};
  Pooling kind = Pooling::max;
  std::int64_t window = 1;
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  bool round_up = false;  // keep a last window that starts inside the image and ends outside it

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(input);
    DNNSWEEP_FIELD(kind);
    DNNSWEEP_FIELD(window);
    DNNSWEEP_FIELD(stride);
    DNNSWEEP_FIELD(padding, .least = 0);
    DNNSWEEP_FIELD(round_up);
  }
  OpTraits traits() const { return {.branches = kind == Pooling::max}; }
  Shape shape(const Tensors& tensors) const {
    expect(kind != Pooling::average || (padding == 0 && !round_up),
           "an average pool has no padding and rounds down");
    const Shape& in = shape_of_rank(tensors[input], 4);
    return {in[0], in[1], window_count(in[2], window, stride, padding, round_up),
            window_count(in[3], window, stride, padding, round_up)};
  }
  void check(const auto& /*graph*/) const { expect_within("padding", padding, 0, window / 2); }
};

/// [N, C, H, W] -> [N, C]: the mean of each channel.
struct GlobalPool {
  static constexpr std::string_view name = "global_pool";
  TensorId input{};

  static void fields(auto& op, auto&& visit) { DNNSWEEP_FIELD(input); }
  Shape shape(const Tensors& tensors) const {
    const Shape& in = shape_of_rank(tensors[input], 4);
    return {in[0], in[1]};
  }
};

}  // namespace dnnsweep
