#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {

template <>
Backward lower(CpuLowering& cpu, const LayerNorm& op, TensorId out) {
  const std::int64_t width = cpu.shape(out).back();
  const Layout rows = matrix(cpu.graph()[out].rows(), width, cpu.type());
  const Layout statistic = row_major({cpu.graph()[out].rows()});
  const auto epsilon = static_cast<float>(op.epsilon);
  const auto affine = dnnl::normalization_flags::use_scale | dnnl::normalization_flags::use_shift;
  const dnnl::layer_normalization_forward::primitive_desc forward(engine(), cpu.forward(), rows, rows,
                                                                  statistic, epsilon, affine, attributes());
  const Buffer scale = cpu.parameters().in_fp32(op.scale);
  const Buffer mean = cpu.settings().training() ? cpu.allocate(statistic) : Buffer();
  const Buffer variance = cpu.settings().training() ? cpu.allocate(statistic) : Buffer();
  cpu.emit_primitive(forward, {{DNNL_ARG_SRC, cpu.value(op.input)},
                               {DNNL_ARG_SCALE, scale},
                               {DNNL_ARG_SHIFT, cpu.parameters().in_fp32(op.shift)},
                               {DNNL_ARG_MEAN, mean},
                               {DNNL_ARG_VARIANCE, variance},
                               {DNNL_ARG_DST, cpu.value(out)}});

  return [=, &cpu] {
    const Buffer of_input = cpu.allocate(rows);
    const Buffer of_scale = cpu.allocate_floats(width);
    const Buffer of_shift = cpu.allocate_floats(width);
    cpu.emit_primitive(dnnl::layer_normalization_backward::primitive_desc(
                           engine(), dnnl::prop_kind::backward, rows, rows, rows, statistic, epsilon, affine,
                           forward, attributes()),
                       {{DNNL_ARG_SRC, cpu.value(op.input)},
                        {DNNL_ARG_SCALE, scale},
                        {DNNL_ARG_MEAN, mean},
                        {DNNL_ARG_VARIANCE, variance},
                        {DNNL_ARG_DIFF_DST, cpu.gradient(out)},
                        {DNNL_ARG_DIFF_SRC, of_input},
                        {DNNL_ARG_DIFF_SCALE, of_scale},
                        {DNNL_ARG_DIFF_SHIFT, of_shift}});
    cpu.add_gradient(op.input, of_input);
    cpu.parameters().add_gradient(op.scale, of_scale);
    cpu.parameters().add_gradient(op.shift, of_shift);
  };
}

}  // namespace dnnsweep::onednn
