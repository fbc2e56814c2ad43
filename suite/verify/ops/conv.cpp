#include "suite/verify/arithmetic.hpp"
#include "suite/verify/entries.hpp"

namespace dnnsweep::verify {

template <>
Values ReferenceOps::compute(const Conv& op) const {
  const Image in = image_of(*this, op.input);
  const Image filter = image_of(*this, op.weight);
  const Values y = tabulate(out, [&](Index n, Index k, Index row, Index column) {
    const Index first_channel = k / (out[1] / op.groups) * filter.shape[1];
    double sum = op.bias ? values.at(*op.bias)[k] : 0;
    for (Index r = 0; r < filter.shape[2]; ++r) {
      for (Index s = 0; s < filter.shape[3]; ++s) {
        const Index in_y = row * op.stride - op.padding + r;
        const Index in_x = column * op.stride - op.padding + s;
        if (!in.holds(in_y, in_x)) continue;
        for (Index c = 0; c < filter.shape[1]; ++c) {
          sum += in.at(n, first_channel + c, in_y, in_x) * filter.at(k, c, r, s);
        }
      }
    }
    return sum;
  });
  return finish(y, op.residual, op.activation);
}

void add_conv(Entries& table) {
  table.add("conv", [](Builder& b) {
    const TensorId x = b.conv(image(b, {3, 5, 7, 10}), {.kernel = 3, .channels = 17, .bias = true});
    regress(b, b.conv(x, {1, 1, 40}));
  });
  table.add("conv_strides", [](Builder& b) {
    const TensorId stem = b.conv(b.input({2, 3, 21, 20}), {7, 2, 16});
    regress(b, b.conv(b.conv(stem, {3, 2, 17}), {1, 2, 5}));
  });
  table.add("conv_strided_pointwise_on_few_channels", Mode::train, [](Builder& b) {
    const TensorId x = b.conv(image(b, {3, 4, 48, 40}), {1, 2, 12});
    regress(b, b.conv(x, {1, 2, 5}));
  });
  table.add("conv_unpadded_to_one_pixel", [](Builder& b) {
    const ConvShape stem{.kernel = 7, .stride = 2, .channels = 17, .bias = true, .padded = false};
    const TensorId x =
        b.conv(b.conv(b.input({1, 3, 12, 12}), stem), {.kernel = 3, .channels = 5, .padded = false});
    regress(b, b.conv(x, {3, 2, 40}));
  });
  table.add("conv_epilogues", [](Builder& b) {
    const TensorId x = image(b, {2, 17, 6, 6});
    const TensorId y = b.conv(x, {.kernel = 3, .channels = 8, .bias = true}, then_relu);
    const TensorId z = b.conv(y, {.channels = 17, .bias = true}, {.residual = x});
    regress(b, b.conv(z, {3, 1, 17}, {x, relu}));
  });
  table.add("conv_relu6", [](Builder& b) {
    const Weights large{b.parameter("weight", {17, 5, 3, 3}, 2), {}};
    regress(b, b.conv(image(b, {2, 5, 6, 6}), large, {3}, {.activation = relu6}));
  });
  table.add("conv_depthwise", [](Builder& b) {
    const TensorId x = b.conv(image(b, {2, 17, 9, 8}), {3, 1, 17, 17});
    regress(b, b.conv(b.conv(x, {1, 1, 32}), {3, 2, 32, 32}));
  });
  table.add("conv_grouped", [](Builder& b) { regress(b, b.conv(image(b, {2, 16, 5, 5}), {3, 1, 32, 2})); });
  table.add("conv_shared_by_two_losses", [](Builder& b) {
    const TensorId fine = image(b, {2, 16, 7, 7});
    const Weights head = b.weights({5, 16, 3, 3}, true);
    for (const TensorId level : {fine, b.conv(fine, {3, 2, 16})}) regress(b, b.conv(level, head, {3}));
  });
  table.add("conv_large", [](Builder& b) { regress(b, b.conv(image(b, {5, 32, 15, 15}), {3, 2, 40})); });
}

}  // namespace dnnsweep::verify
