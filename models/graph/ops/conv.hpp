// A convolution of images.
#pragma once

#include "models/graph/op_rules.hpp"

namespace dnnsweep {

/// [N, C, H, W] -> [N, K, H', W']: activation(cross-correlation + bias + residual).
struct Conv {
  static constexpr std::string_view name = "conv";
  TensorId input{};
  TensorId weight{};                      // [K, C / groups, k, k]
  std::optional<TensorId> bias = {};      // [K]
  std::optional<TensorId> residual = {};  // as the output
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  std::int64_t groups = 1;
  Activation activation = Activation::none;

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(input);
    DNNSWEEP_FIELD(weight, Role::parameter);
    DNNSWEEP_FIELD(bias, Role::parameter);
    DNNSWEEP_FIELD(residual);
    DNNSWEEP_FIELD(stride);
    DNNSWEEP_FIELD(padding, .least = 0);
    DNNSWEEP_FIELD(groups);
    DNNSWEEP_FIELD(activation);
  }
  OpTraits traits() const {
    return {.branches = activation != Activation::none,
            .backward_reads_output = activation != Activation::none};
  }
  Shape shape(const Tensors& tensors) const {
    const Shape& in = shape_of_rank(tensors[input], 4);
    const Shape& filter = shape_of_rank(tensors[weight], 4);
    expect_shape(tensors[weight], {filter[0], in[1] / groups, filter[2], filter[2]});
    Shape out{in[0], filter[0], window_count(in[2], filter[2], stride, padding),
              window_count(in[3], filter[3], stride, padding)};
    expect_shape(tensors, bias, {filter[0]});
    expect_shape(tensors, residual, out);
    return out;
  }
  std::int64_t multiply_adds(const Tensors& tensors) const {
    const Shape out = shape(tensors);
    return product({out[0], out[2], out[3], tensors[weight].size()});
  }
  std::vector<MatmulOperands> quantised_matmuls(const Tensors& tensors, Precision precision) const {
    constexpr std::int64_t least_channels = 16;
    if (!quantises_inputs(precision) || groups != 1 || tensors[input].shape[1] < least_channels) return {};
    return {{input, weight}};
  }
  Sharing sharing(TensorId /*parameter*/) const { return {"filter", {groups, stride}}; }
  void check(const auto& graph) const {
    const Shape& filter = graph[weight].shape;
    expect(graph[input].shape[1] % groups == 0 && filter[0] % groups == 0,
           "groups ({}) must divide the channels of the input and of the output", {groups});
    expect_within("padding", padding, 0, filter[2] - 1);
  }
};

}  // namespace dnnsweep
