// Each of a convolution's three passes has a weight layout of its own. The master has the weight gradient's,
// so that the update is a flat pass.
#include "backends/onednn/conv_pass.hpp"
#include "backends/onednn/epilogue.hpp"

namespace dnnsweep::onednn {
namespace {

constexpr auto direct = dnnl::algorithm::convolution_direct;

ConvShapes shapes_of(const Compiler& c, const Conv& op, TensorId out) {
  const Shape padding(2, op.padding);
  ConvShapes shapes{c.shape(op.input), c.shape(out), c.shape(op.weight), {}, padding, padding};
  // A filter with one place to stand has no use for a stride, and with one oneDNN 3.13's bf16 weight gradient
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

Layout image(const Compiler& c, const Shape& shape, Tag tag = Tag::nhwc) { return {shape, c.type(), tag}; }

dnnl::convolution_forward::primitive_desc describe_forward(const Compiler& c, const ConvShapes& s,
                                                           const Layout& bias = {},
                                                           const dnnl::primitive_attr& with = attributes()) {
  const Layout filter(grouped_filter(s), c.type(), Tag::any);
  return dnnl::convolution_forward::primitive_desc(engine(), c.forward(), direct, image(c, s.input), filter,
                                                   bias, image(c, s.output), s.strides, s.padding_before,
                                                   s.padding_after, with);
}

ConvPass data_gradient_pass(const Compiler& c, const ConvShapes& whole) {
  const auto describe = [&](const ConvShapes& s) {
    const Layout filter(grouped_filter(s), c.type(), Tag::any);
    return dnnl::convolution_backward_data::primitive_desc(
        engine(), direct, image(c, s.input), filter, image(c, s.output), s.strides, s.padding_before,
        s.padding_after, describe_forward(c, s), attributes());
  };
  return {describe, DNNL_ARG_WEIGHTS, whole, cut_input(whole, task_count())};
}

/// A stride over wide NHWC rows leaves the fp32 weight gradient so few cache sets that it pays to reorder.
bool blocks_pay(const Compiler& c, const ConvShapes& s) {
  const auto wide = [](std::int64_t channels) { return channels >= 128 && channels % 16 == 0; };
  return c.type() == Type::f32 && s.strides[1] > 1 && s.filter[2] > 1 && wide(s.filter[0]) &&
         wide(s.filter[1]) && s.filter[1] == s.input[1];
}

/// Where a stride divides the image, oneDNN's 1 x 1 weight gradients gather the pixels that it meets. Those
/// of 3.13 overrun their scratch memory if a pixel is less than a vector, so then we gather them.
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

Buffer gather(Compiler& c, Buffer input, const ConvShapes& s) {
  const Shape shape = gathered(s).input;
  Shape strides = image(c, s.input).get_strides();
  for (const int axis : {2, 3}) strides[axis] *= s.strides[axis - 2];
  return c.reordered(input, {shape, c.type(), strides}, image(c, shape));
}

ConvPass weight_gradient_pass(const Compiler& c, const ConvShapes& whole) {
  const Tag blocked = widest_vectors() == Vectors::avx512 ? Tag::nChw16c : Tag::nChw8c;
  const Tag tag = blocks_pay(c, whole) ? blocked : Tag::nhwc;
  const auto describe = [&](const ConvShapes& s) {
    const Layout filter(grouped_filter(s), Type::f32, Tag::any);
    return dnnl::convolution_backward_weights::primitive_desc(
        engine(), direct, image(c, s.input, tag), filter, image(c, s.output, tag), s.strides,
        s.padding_before, s.padding_after, describe_forward(c, s), attributes());
  };
  auto parts = tag == Tag::nhwc ? cut_sums(whole, task_count()) : std::vector<ConvPart>();
  // In 16 bits each call transposes its input, so parts that share all of it would repeat that.
  if (parts.empty() && c.type() == Type::f32) parts = cut_channels(whole, task_count());
  return {describe, DNNL_ARG_DIFF_WEIGHTS, whole, parts};
}

/// `gradient` is that of the product, before the bias, residual and activation.
void emit_weight_gradient(Compiler& c, const Conv& op, TensorId out, const ConvPass& pass, Buffer gradient) {
  const std::int64_t bytes = bytes_of(pass.weights());
  const Layout part = pass.layout(DNNL_ARG_DIFF_DST);
  const bool blocked = part.get_inner_nblks() > 0;
  const Shape& shape = c.shape(out);
  if (const std::int64_t width = part.get_dims()[1]; blocked || width < shape[1]) {
    const std::int64_t block = blocked ? part.get_inner_blks()[0] : width;
    // [image][pixel][part][block][channel] becomes [part][image][block][pixel][channel].
    const Shape axes{shape[0], shape[2] * shape[3], shape[1] / width, width / block, block};
    const Shape strides{axes[1] * width, block, shape[0] * axes[1] * width, axes[1] * block, 1};
    gradient = c.reordered(gradient, row_major(axes, c.type()), {axes, c.type(), strides});
  }
  Buffer input = c.saved(op.input);
  if (const ConvShapes whole = shapes_of(c, op, out); must_gather(whole)) input = gather(c, input, whole);
  if (blocked) input = c.reordered(input, c.layout(op.input), pass.layout(DNNL_ARG_SRC));
  const Buffer terms = c.program().allocate(product({pass.count(), pass.weight_bytes()}));
  pass.emit(c, {{DNNL_ARG_SRC, input}, {DNNL_ARG_DIFF_DST, gradient}, {DNNL_ARG_DIFF_WEIGHTS, terms}});
  const Buffer total = terms.part(0, bytes);
  if (const std::int64_t others = terms.bytes() / bytes - 1; others > 0) {
    c.emit_addition(Precision::fp32, bytes / 4, total, terms.part(bytes, others * bytes), others);
  }
  c.parameters().add_gradient(op.weight, total, pass.weights());
}

}  // namespace

template <>
Backward lower(Compiler& c, const Conv& op, TensorId out) {
  // On NHWC images a 1 x 1 filter is a dense layer, which trains without reorders.
  const bool pointwise = c.shape(op.weight)[2] == 1 && op.stride == 1 && op.padding == 0 && op.groups == 1;
  if (pointwise && c.settings().training() && c.type() == Type::f32) {
    return lower(c, Dense{op.input, op.weight, op.bias, op.residual, op.activation}, out);
  }

  const ConvShapes whole = shapes_of(c, op, out);
  const Epilogue epilogue(c, op, out);
  const auto describe = [&](const ConvShapes& s) {
    return describe_forward(c, s, op.bias ? row_major(c.shape(*op.bias)) : Layout(),
                            epilogue.attributes(image(c, s.output)));
  };
  const ConvPass forward(describe, DNNL_ARG_WEIGHTS, whole, cut_output(whole, task_count()));
  std::optional<ConvPass> to_weights;
  if (c.settings().training())
    to_weights = weight_gradient_pass(c, must_gather(whole) ? gathered(whole) : whole);
  c.parameters().declare(op.weight,
                         {row_major(grouped_filter(whole)), to_weights ? to_weights->weights() : Layout()});
  forward.emit(c, epilogue.arguments(c.value(op.input), c.parameters().as(op.weight, forward.weights())));
  if (!to_weights) return {};

  return [=, &c, to_weights = *to_weights] {
    const Buffer gradient = epilogue.emit_backward();
    emit_weight_gradient(c, op, out, to_weights, gradient);
    if (c.graph().takes_gradient(op.input)) {
      const ConvPass to_data = data_gradient_pass(c, whole);
      const Buffer term = c.allocate_like(op.input);
      to_data.emit(c, {{DNNL_ARG_DIFF_DST, gradient},
                       {DNNL_ARG_WEIGHTS, c.parameters().as(op.weight, to_data.weights())},
                       {DNNL_ARG_DIFF_SRC, term}});
      c.add_gradient(op.input, term);
    }
    epilogue.finish_backward(gradient);
  };
}

}  // namespace dnnsweep::onednn
