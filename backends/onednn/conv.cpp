// Each of a convolution's three passes has a weight layout of its own. The master has the weight gradient's,
// so that the update is a flat pass.
#include "backends/onednn/conv_pass.hpp"
#include "backends/onednn/dense.hpp"
#include "backends/onednn/eight_bit.hpp"
#include "backends/onednn/epilogue.hpp"
#include "backends/onednn/strided_pixels.hpp"

namespace dnnsweep::onednn {
namespace {

constexpr auto direct = dnnl::algorithm::convolution_direct;

ConvShapes shapes_of(const CpuLowering& cpu, const Conv& op, TensorId out) {
  const Shape padding(2, op.padding);
  ConvShapes shapes{cpu.shape(op.input), cpu.shape(out), cpu.shape(op.weight), {}, padding, padding};
  // A filter with only one position needs no stride, and with a stride oneDNN 3.13's bf16 weight gradient
  // reads outside the image.
  for (const int axis : {2, 3}) {
    shapes.strides.push_back(shapes.input[axis] + 2 * op.padding == shapes.filter[axis] ? 1 : op.stride);
  }
  return shapes;
}

/// The filter's axes for oneDNN: with groups, [groups, K / groups, C / groups, k, k].
Shape grouped_filter(const ConvShapes& s) {
  Shape filter = s.filter;
  if (const std::int64_t groups = s.input[1] / filter[1]; groups > 1) {
    filter.front() /= groups;
    filter.insert(filter.begin(), groups);
  }
  return filter;
}

Layout image(const CpuLowering& cpu, const Shape& shape, Tag tag = Tag::nhwc) {
  return {shape, cpu.type(), tag};
}

dnnl::convolution_forward::primitive_desc describe_forward(const CpuLowering& cpu, const ConvShapes& s,
                                                           const Layout& bias = {},
                                                           const dnnl::primitive_attr& with = attributes()) {
  const Layout filter(grouped_filter(s), cpu.type(), Tag::any);
  return dnnl::convolution_forward::primitive_desc(engine(), cpu.forward(), direct, image(cpu, s.input),
                                                   filter, bias, image(cpu, s.output), s.strides,
                                                   s.padding_before, s.padding_after, with);
}

ConvPass data_gradient_pass(const CpuLowering& cpu, const ConvShapes& full) {
  const auto describe = [&](const ConvShapes& s) {
    const Layout filter(grouped_filter(s), cpu.type(), Tag::any);
    return dnnl::convolution_backward_data::primitive_desc(
        engine(), direct, image(cpu, s.input), filter, image(cpu, s.output), s.strides, s.padding_before,
        s.padding_after, describe_forward(cpu, s), attributes());
  };
  return {describe, DNNL_ARG_WEIGHTS, full, split_input(full, task_count())};
}

/// With a stride over wide NHWC rows, the fp32 weight gradient uses so few cache sets that reordering to a
/// blocked layout is faster.
bool blocked_is_faster(const CpuLowering& cpu, const ConvShapes& s) {
  const auto wide = [](std::int64_t channels) { return channels >= 128 && channels % 16 == 0; };
  return cpu.type() == Type::f32 && s.strides[1] > 1 && s.filter[2] > 1 && wide(s.filter[0]) &&
         wide(s.filter[1]) && s.filter[1] == s.input[1];
}

/// Where a stride divides the image, oneDNN's 1 x 1 weight gradients gather the strided pixels. In 3.13 they
/// overrun their scratchpad if a pixel has fewer channels than a vector, so then we gather them.
bool must_gather(const ConvShapes& s) {
  const auto divides = [&](int axis) { return s.input[axis] == s.output[axis] * s.strides[axis - 2]; };
  return s.filter[2] == 1 && s.padding_before[0] == 0 && s.filter[1] < 16 && divides(2) && divides(3);
}

/// The same convolution of the gathered pixels.
ConvShapes gathered(ConvShapes s) {
  s.input = {s.input[0], s.input[1], s.output[2], s.output[3]};
  s.strides = {1, 1};
  return s;
}

ConvPass weight_gradient_pass(const CpuLowering& cpu, const ConvShapes& full) {
  const Tag blocked = widest_vectors() == Vectors::avx512 ? Tag::nChw16c : Tag::nChw8c;
  const Tag tag = blocked_is_faster(cpu, full) ? blocked : Tag::nhwc;
  const auto describe = [&](const ConvShapes& s) {
    const Layout filter(grouped_filter(s), Type::f32, Tag::any);
    return dnnl::convolution_backward_weights::primitive_desc(
        engine(), direct, image(cpu, s.input, tag), filter, image(cpu, s.output, tag), s.strides,
        s.padding_before, s.padding_after, describe_forward(cpu, s), attributes());
  };
  auto tiles = tag == Tag::nhwc ? split_reduction(full, task_count()) : std::vector<ConvTile>();
  // In 16 bits each call transposes its input, so tiles that share all of it would repeat that.
  if (tiles.empty() && cpu.type() == Type::f32) tiles = split_channels(full, task_count());
  return {describe, DNNL_ARG_DIFF_WEIGHTS, full, tiles};
}

/// `gradient` is that of the convolution, before the bias, residual and activation.
void emit_weight_gradient(CpuLowering& cpu, const Conv& op, TensorId out, const ConvPass& pass,
                          Buffer gradient) {
  const std::int64_t bytes = bytes_of(pass.weights());
  const Layout tile = pass.layout(DNNL_ARG_DIFF_DST);
  const bool blocked = tile.get_inner_nblks() > 0;
  const Shape& shape = cpu.shape(out);
  if (const std::int64_t width = tile.get_dims()[1]; blocked || width < shape[1]) {
    const std::int64_t block = blocked ? tile.get_inner_blks()[0] : width;
    // [image][pixel][tile][block][channel] becomes [tile][image][block][pixel][channel].
    const Shape axes{shape[0], shape[2] * shape[3], shape[1] / width, width / block, block};
    const Shape strides{axes[1] * width, block, shape[0] * axes[1] * width, axes[1] * block, 1};
    gradient = cpu.reordered(gradient, row_major(axes, cpu.type()), {axes, cpu.type(), strides});
  }
  Buffer input = cpu.saved(op.input);
  if (must_gather(shapes_of(cpu, op, out))) input = StridedPixels{op.input, op.stride}.gather(cpu, input);
  if (blocked) input = cpu.reordered(input, cpu.layout(op.input), pass.layout(DNNL_ARG_SRC));
  const Buffer terms = cpu.program().allocate(product({pass.count(), pass.weight_bytes()}));
  pass.emit(cpu, {{DNNL_ARG_SRC, input}, {DNNL_ARG_DIFF_DST, gradient}, {DNNL_ARG_DIFF_WEIGHTS, terms}});
  const Buffer total = terms.slice(0, bytes);
  if (const std::int64_t others = terms.bytes() / bytes - 1; others > 0) {
    cpu.emit_addition(Precision::fp32, bytes / 4, total, terms.slice(bytes, others * bytes), others);
  }
  cpu.parameters().add_gradient(op.weight, total, pass.weights());
}

}  // namespace

template <>
Backward lower(CpuLowering& cpu, const Conv& op, TensorId out) {
  if (const auto precision = cpu.quantises(op)) {
    emit_eight_bit_conv(cpu, op, out, *precision, shapes_of(cpu, op, out));
    return {};
  }
  // On NHWC images a 1 x 1 filter is a dense layer, which trains without reorders.
  const bool pointwise = cpu.shape(op.weight)[2] == 1 && op.padding == 0 && op.groups == 1;
  if (pointwise && cpu.settings().training() && cpu.type() == Type::f32) {
    return lower_dense(cpu, {op.input, op.weight, op.bias, op.residual, op.activation}, out, op.stride);
  }

  const ConvShapes full = shapes_of(cpu, op, out);
  const Epilogue epilogue(cpu, op, out);
  const auto describe = [&](const ConvShapes& s) {
    return describe_forward(cpu, s, op.bias ? row_major(cpu.shape(*op.bias)) : Layout(),
                            epilogue.attributes(image(cpu, s.output)));
  };
  const ConvPass forward(describe, DNNL_ARG_WEIGHTS, full, split_output(full, task_count()));
  std::optional<ConvPass> to_weights;
  if (cpu.settings().training())
    to_weights = weight_gradient_pass(cpu, must_gather(full) ? gathered(full) : full);
  cpu.parameters().declare(op.weight,
                           {row_major(grouped_filter(full)), to_weights ? to_weights->weights() : Layout()});
  forward.emit(cpu,
               epilogue.arguments(cpu.value(op.input), cpu.parameters().as(op.weight, forward.weights())));
  if (!to_weights) return {};

  return [=, &cpu, to_weights = *to_weights] {
    const Buffer gradient = epilogue.emit_backward();
    emit_weight_gradient(cpu, op, out, to_weights, gradient);
    if (cpu.graph().takes_gradient(op.input)) {
      const ConvPass to_data = data_gradient_pass(cpu, full);
      const Buffer term = cpu.allocate_like(op.input);
      to_data.emit(cpu, {{DNNL_ARG_DIFF_DST, gradient},
                         {DNNL_ARG_WEIGHTS, cpu.parameters().as(op.weight, to_data.weights())},
                         {DNNL_ARG_DIFF_SRC, term}});
      cpu.add_gradient(op.input, term);
    }
    epilogue.finish_backward(gradient);
  };
}

}  // namespace dnnsweep::onednn
