// What follows a matmul or a norm in the same pass: bias, residual and activation.
#pragma once

#include <limits>

#include "backends/onednn/matmul.hpp"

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
  Epilogue(CpuLowering& cpu, const Operation& op, TensorId out)
      : cpu_(&cpu), bias_(op.bias), residual_(op.residual), activation_(op.activation), out_(out) {
    in_place_ = residual_ && cpu.may_overwrite(*residual_);
    if (in_place_) cpu.set_value(out, cpu.value(*residual_));
  }

  /// `output` is the primitive's view of it.
  dnnl::primitive_attr attributes(const Layout& output) const;
  std::vector<Argument> arguments(Buffer input, Buffer weights) const;
  /// Emits a matmul on sgemm with this epilogue, in place of a primitive.
  void emit_forward(Matmul matmul) const;

  /// Emits the bias's gradient, and returns the matmul's. Call finish_backward() after the last step that
  /// reads it.
  Buffer emit_backward() const;
  void finish_backward(Buffer gradient) const;

 private:
  CpuLowering* cpu_;
  std::optional<TensorId> bias_;
  std::optional<TensorId> residual_;
  Activation activation_;
  TensorId out_;
  bool in_place_;  // the matmul accumulates into the residual's buffer
};

}  // namespace dnnsweep::onednn
