#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {
namespace {

/// `pooled` is the output's shape as an image.
Backward lower_pool(CpuLowering& cpu, const Pool& op, const Shape& window, const Shape& pooled,
                    TensorId out) {
  const auto kind =
      op.kind == Pooling::max ? dnnl::algorithm::pooling_max : dnnl::algorithm::pooling_avg_include_padding;
  const Layout input = cpu.layout(op.input);
  const Layout output(pooled, cpu.type(), Tag::nhwc);
  const Shape strides(2, op.stride);
  const Shape no_dilation(2, 0);
  const Shape before(2, op.padding);
  Shape after;  // as much as the last window needs
  for (const int axis : {2, 3}) {
    const std::int64_t reach = (pooled[axis] - 1) * op.stride + window[axis - 2] - op.padding;
    after.push_back(std::max<std::int64_t>(0, reach - cpu.shape(op.input)[axis]));
  }
  const dnnl::pooling_forward::primitive_desc forward(engine(), cpu.forward(), kind, input, output, strides,
                                                      window, no_dilation, before, after, attributes());
  const Buffer winners =
      forward.workspace_desc().is_zero() ? Buffer() : cpu.allocate(forward.workspace_desc());
  cpu.emit_primitive(
      forward,
      {{DNNL_ARG_SRC, cpu.value(op.input)}, {DNNL_ARG_DST, cpu.value(out)}, {DNNL_ARG_WORKSPACE, winners}});

  return [=, &cpu] {
    const Buffer term = cpu.allocate(input);
    cpu.emit_primitive(
        dnnl::pooling_backward::primitive_desc(engine(), kind, input, output, strides, window, no_dilation,
                                               before, after, forward, attributes()),
        {{DNNL_ARG_DIFF_DST, cpu.gradient(out)}, {DNNL_ARG_WORKSPACE, winners}, {DNNL_ARG_DIFF_SRC, term}});
    cpu.add_gradient(op.input, term);
  };
}

}  // namespace

template <>
Backward lower(CpuLowering& cpu, const Pool& op, TensorId out) {
  return lower_pool(cpu, op, Shape(2, op.window), cpu.shape(out), out);
}

template <>
Backward lower(CpuLowering& cpu, const GlobalPool& op, TensorId out) {
  const Shape& image = cpu.shape(op.input);
  return lower_pool(cpu, {op.input, Pooling::average}, {image[2], image[3]}, {image[0], image[1], 1, 1}, out);
}

}  // namespace dnnsweep::onednn
