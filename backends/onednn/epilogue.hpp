// What follows a product or a norm in the same pass: bias, residual and activation.
#pragma once

#include <limits>

#include "backends/onednn/product.hpp"

namespace dnnsweep::onednn {

/// An activation as the bounds that it clamps to. NaN passes through.
struct Clamp {
  explicit Clamp(Activation activation)
      : low(activation == Activation::none ? -infinity : 0),
        high(activation == Activation::relu6 ? 6 : infinity) {}

  float operator()(float x) const {
    x = x < low ? low : x;
    return x > high ? high : x;
  }
  /// The gradient before the activation, from that after it and the value on either side.
  float backward(float gradient, float x) const {
    gradient = x <= low ? 0 : gradient;
    return x >= high ? 0 : gradient;
  }

  static constexpr float infinity = std::numeric_limits<float>::infinity();
  float low;
  float high;
};

/// The epilogue of a dense or conv node, as post-ops of its primitive or as a loop after sgemm.
class Epilogue {
 public:
  template <class Operation>
  Epilogue(Compiler& c, const Operation& op, TensorId out)
      : c_(&c), bias_(op.bias), residual_(op.residual), activation_(op.activation), out_(out) {
    in_place_ = residual_ && c.may_overwrite(*residual_);
    if (in_place_) c.set_value(out, c.value(*residual_));
  }

  /// `output` is the primitive's view of it.
  dnnl::primitive_attr attributes(const Layout& output) const;
  std::vector<Argument> arguments(Buffer input, Buffer weights) const;
  /// In place of a primitive, for a product that has tiles.
  void emit_forward(Product product) const;

  /// Emits the bias's gradient, and gives the product's. Call finish_backward() after the last step that
  /// reads it.
  Buffer emit_backward() const;
  void finish_backward(Buffer gradient) const;

 private:
  Compiler* c_;
  std::optional<TensorId> bias_;
  std::optional<TensorId> residual_;
  Activation activation_;
  TensorId out_;
  bool in_place_;  // the product is added to the residual where that lies
};

}  // namespace dnnsweep::onednn
