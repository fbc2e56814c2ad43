// A matmul with a weight.
#pragma once

#include "models/graph/op_rules.hpp"

namespace dnnsweep {

/// [..., in] -> [..., out]: activation(input * weight^T + bias + residual).
struct Dense {
  static constexpr std::string_view name = "dense";
  TensorId input{};
  TensorId weight{};                      // [out, in]
  std::optional<TensorId> bias = {};      // [out]
  std::optional<TensorId> residual = {};  // as the output
  Activation activation = Activation::none;

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(input);
    DNNSWEEP_FIELD(weight, Role::parameter);
    DNNSWEEP_FIELD(bias, Role::parameter);
    DNNSWEEP_FIELD(residual);
    DNNSWEEP_FIELD(activation);
  }
  OpTraits traits() const {
    return {.batch_axis = any_axis,
            .takes_images = false,
            .branches = activation != Activation::none,
            .backward_reads_output = activation != Activation::none};
  }
  Shape shape(const Tensors& tensors) const {
    Shape out = tensors[input].shape;
    const std::int64_t width = shape_of_rank(tensors[weight], 2)[0];
    expect_shape(tensors[weight], {width, out.back()});
    out.back() = width;
    expect_shape(tensors, bias, {width});
    expect_shape(tensors, residual, out);
    return out;
  }
  std::int64_t multiply_adds(const Tensors& tensors) const {
    return product({tensors[input].rows(), tensors[weight].size()});
  }
  std::vector<MatmulOperands> quantised_matmuls(const Tensors&, Precision) const { return {{input, weight}}; }
  Sharing sharing(TensorId /*parameter*/) const { return {"rows"}; }
};

}  // namespace dnnsweep
