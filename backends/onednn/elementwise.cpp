#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {
namespace {

Backward lower_elementwise(CpuLowering& cpu, dnnl::algorithm function, TensorId input, TensorId out) {
  const Layout layout = cpu.layout(out);
  if (!cpu.settings().training() && cpu.may_overwrite(input)) cpu.set_value(out, cpu.value(input));
  const dnnl::eltwise_forward::primitive_desc forward(engine(), cpu.forward(), function, layout, layout, 0, 0,
                                                      attributes());
  cpu.emit_primitive(forward, {{DNNL_ARG_SRC, cpu.value(input)}, {DNNL_ARG_DST, cpu.value(out)}});

  return [=, &cpu] {
    const Buffer gradient = cpu.gradient(out);
    cpu.emit_primitive(
        dnnl::eltwise_backward::primitive_desc(engine(), function, layout, layout, layout, 0, 0, forward,
                                               attributes()),
        {{DNNL_ARG_SRC, cpu.saved(input)}, {DNNL_ARG_DIFF_DST, gradient}, {DNNL_ARG_DIFF_SRC, gradient}});
    cpu.add_gradient(input, gradient);
  };
}

}  // namespace

template <>
Backward lower(CpuLowering& cpu, const Relu& op, TensorId out) {
  return lower_elementwise(cpu, dnnl::algorithm::eltwise_relu, op.input, out);
}

template <>
Backward lower(CpuLowering& cpu, const Gelu& op, TensorId out) {
  return lower_elementwise(cpu, dnnl::algorithm::eltwise_gelu_erf, op.input, out);
}

}  // namespace dnnsweep::onednn
