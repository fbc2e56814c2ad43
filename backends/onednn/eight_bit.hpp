// The operands of a dense or conv node in int8 and fp8.
#pragma once

#include "backends/onednn/epilogue.hpp"

namespace dnnsweep::onednn {

class EightBitOperands {
 public:
  template <class Operation>
  EightBitOperands(CpuLowering& cpu, const Operation& op, TensorId out, Precision precision)
      : cpu_(cpu),
        precision_(precision),
        input_(op.input),
        weight_(op.weight),
        out_(out),
        writes_integers_(precision == Precision::int8 && !op.residual && cpu.only_read_quantised(out)),
        epilogue_(cpu, op, out) {}

  Type input_type() const;
  Type weight_type() const { return precision_ == Precision::fp8 ? Type::f8_e4m3 : Type::s8; }
  Type output_type() const { return writes_integers_ ? Type::s8 : cpu_.type(); }

  /// The scales and the epilogue. `output` is the primitive's view of it.
  dnnl::primitive_attr attributes(const Layout& output) const;
  /// Emits the steps that quantise the operands, and returns the primitive's arguments. `packed` is its
  /// layout of the weight, with the outputs as the first axis for a conv and the last for a dense.
  std::vector<Argument> emit_arguments(const Layout& packed) const;

 private:
  bool is_conv() const { return cpu_.shape(weight_).size() == 4; }
  int weight_factor() const;
  Buffer emit_input() const;
  Buffer emit_weights(const Layout& packed, Buffer scales) const;

  CpuLowering& cpu_;
  Precision precision_;
  TensorId input_, weight_, out_;
  bool writes_integers_;  // the primitive quantises its output for the nodes that read it
  Epilogue epilogue_;
};

}  // namespace dnnsweep::onednn
