// The normalisations.
#pragma once

#include "models/graph/op_rules.hpp"

namespace dnnsweep {

/// activation(normalised * scale + shift + residual) of the inputs, concatenated along their channels.
/// Taking several inputs lets DenseNet avoid concatenated copies. Training normalises by the batch's
/// mean and biased variance; inference by mean 0 and variance 1.
struct BatchNorm {
  static constexpr std::string_view name = "batch_norm";
  std::vector<TensorId> inputs;  // each [N, C_i, H, W]
  TensorId scale{};              // [sum of C_i]
  TensorId shift{};
  std::optional<TensorId> residual = {};
  Activation activation = Activation::none;
  double epsilon = 1e-5;

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(inputs);
    DNNSWEEP_FIELD(scale, Role::parameter);
    DNNSWEEP_FIELD(shift, Role::parameter);
    DNNSWEEP_FIELD(residual);
    DNNSWEEP_FIELD(activation);
    DNNSWEEP_FIELD(epsilon);
  }
  OpTraits traits() const { return {.branches = activation != Activation::none, .mixes_examples = true}; }
  Shape shape(const Tensors& tensors) const {
    Shape out = side_by_side(tensors, inputs);
    expect_shape(tensors[scale], {out[1]});
    expect_shape(tensors[shift], {out[1]});
    expect_shape(tensors, residual, out);
    return out;
  }
};

/// Normalises over the last axis.
struct LayerNorm {
  static constexpr std::string_view name = "layer_norm";
  TensorId input{};
  TensorId scale{};
  TensorId shift{};
  double epsilon = 1e-5;

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(input);
    DNNSWEEP_FIELD(scale, Role::parameter);
    DNNSWEEP_FIELD(shift, Role::parameter);
    DNNSWEEP_FIELD(epsilon);
  }
  OpTraits traits() const { return {.batch_axis = any_axis, .takes_images = false}; }
  Shape shape(const Tensors& tensors) const {
    const Shape& in = tensors[input].shape;
    expect_shape(tensors[scale], {in.back()});
    expect_shape(tensors[shift], {in.back()});
    return in;
  }
};

/// input / sqrt(mean(input^2) + epsilon) * scale, over the last axis.
struct RmsNorm {
  static constexpr std::string_view name = "rms_norm";
  TensorId input{};
  TensorId scale{};
  double epsilon = 1e-5;

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(input);
    DNNSWEEP_FIELD(scale, Role::parameter);
    DNNSWEEP_FIELD(epsilon);
  }
  OpTraits traits() const { return {.batch_axis = any_axis, .takes_images = false}; }
  Shape shape(const Tensors& tensors) const {
    expect_shape(tensors[scale], {tensors[input].shape.back()});
    return tensors[input].shape;
  }
};

}  // namespace dnnsweep
