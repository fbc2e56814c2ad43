// The activation functions that are ops of their own.
#pragma once

#include "models/graph/op_rules.hpp"

namespace dnnsweep {

/// An op on each element of one input.
struct Elementwise {
  TensorId input{};

  static void fields(auto& op, auto&& visit) { DNNSWEEP_FIELD(input); }
  Shape shape(const Tensors& tensors) const { return tensors[input].shape; }
};

struct Relu : Elementwise {
  static constexpr std::string_view name = "relu";

  OpTraits traits() const { return {.batch_axis = any_axis, .branches = true}; }
};

/// The exact GELU, with erf.
struct Gelu : Elementwise {
  static constexpr std::string_view name = "gelu";

  OpTraits traits() const { return {.batch_axis = any_axis}; }
};

/// [..., 2F] -> [..., F]: gate * sigmoid(gate) * up, where gate is the first half of the last axis.
struct SwiGlu {
  static constexpr std::string_view name = "swiglu";
  TensorId input{};

  static void fields(auto& op, auto&& visit) { DNNSWEEP_FIELD(input); }
  OpTraits traits() const { return {.batch_axis = any_axis, .takes_images = false}; }
  Shape shape(const Tensors& tensors) const {
    Shape out = tensors[input].shape;
    expect(out.back() % 2 == 0, "{} has an odd width", {tensors[input]});
    out.back() /= 2;
    return out;
  }
};

}  // namespace dnnsweep
