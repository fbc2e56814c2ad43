#include <cmath>
#include <numeric>

#include "suite/verify/arithmetic.hpp"
#include "suite/verify/entries.hpp"

namespace dnnsweep::verify {

template <>
Values ReferenceOps::compute(const BatchNorm& op) const {
  const Values joined = compute(Concat{op.inputs});
  const Image in{joined, out};
  Values mean(out[1], 0);
  Values variance(out[1], 1);
  for (Index c = 0; c < out[1] && graph.settings.training(); ++c) {
    Values channel = tabulate({out[0], 1, out[2], out[3]},
                              [&](Index n, Index, Index y, Index x) { return in.at(n, c, y, x); });
    const auto count = static_cast<double>(channel.size());
    mean[c] = total(channel) / count;
    for (double& value : channel) value = (value - mean[c]) * (value - mean[c]);
    variance[c] = total(channel) / count;
  }
  const Values& scale = values.at(op.scale);
  const Values& shift = values.at(op.shift);
  const Values normalised = tabulate(out, [&](Index n, Index c, Index y, Index x) {
    return (in.at(n, c, y, x) - mean[c]) / std::sqrt(variance[c] + op.epsilon) * scale[c] + shift[c];
  });
  return finish(normalised, op.residual, op.activation);
}

template <>
Values ReferenceOps::compute(const LayerNorm& op) const {
  const Values& scale = values.at(op.scale);
  const Values& shift = values.at(op.shift);
  const auto width = static_cast<double>(out.back());
  Values y;
  for (Index r = 0; r < graph[op.input].rows(); ++r) {
    const Row x = row(values.at(op.input), r, out.back());
    const double mean = std::accumulate(x.begin(), x.end(), 0.0) / width;
    double variance = 0;
    for (const double value : x) variance += (value - mean) * (value - mean) / width;
    for (std::size_t j = 0; j < x.size(); ++j) {
      y.push_back((x[j] - mean) / std::sqrt(variance + op.epsilon) * scale[j] + shift[j]);
    }
  }
  return y;
}

template <>
Values ReferenceOps::compute(const RmsNorm& op) const {
  Values y;
  for (Index r = 0; r < graph[op.input].rows(); ++r)
    append(y, rms_normalised(row(values.at(op.input), r, out.back()), values.at(op.scale), op.epsilon));
  return y;
}

void add_norms(Entries& table) {
  table.add("batch_norm", [](Builder& b) { regress(b, b.batch_norm(image(b, {3, 17, 5, 4}))); });
  table.add("batch_norm_of_one_image", [](Builder& b) { regress(b, b.batch_norm(image(b, {1, 5, 3, 3}))); });
  table.add("batch_norm_residuals", [](Builder& b) {
    const TensorId x = b.batch_norm(image(b, {2, 40, 5, 5}), then_relu);
    const TensorId body = b.conv(x, {3, 2, 17});
    const TensorId y = b.batch_norm(body, {b.batch_norm(b.conv(x, {1, 2, 17})), relu});
    regress(b, b.batch_norm(b.conv(y, {3, 1, 17}), {.residual = y}));
  });
  table.add("batch_norm_relu6", [](Builder& b) {
    TensorId x = image(b, {2, 17, 6, 6});
    x = b.batch_norm({x}, b.norm_weights(17, 5), {.activation = relu6});
    regress(b, b.batch_norm(b.conv(x, {3, 2, 17, 17}), {.activation = relu6}));
  });
  table.add("batch_norm_of_several", [](Builder& b) {
    std::vector<TensorId> features{image(b, {2, 16, 5, 5})};
    std::int64_t channels = 16;
    for (const std::int64_t growth : {8, 5, 17}) {
      const TensorId x = b.batch_norm(features, b.norm_weights(channels), then_relu);
      features.push_back(b.conv(x, {3, 1, growth}));
      channels += growth;
    }
    regress(b, b.batch_norm(features, b.norm_weights(channels)));
  });
  // Every width divides by 8. The norms share their weights, and the last has a residual.
  table.add("batch_norm_of_several_with_a_repeated_input", [](Builder& b) {
    const TensorId x = image(b, {2, 8, 3, 5});
    const TensorId y = b.conv(x, {3, 1, 16});
    const Weights shared = b.norm_weights(32, 5);
    const TensorId capped = b.batch_norm({x, y, x}, shared, {.activation = relu6});
    const TensorId z = b.batch_norm({b.conv(capped, {1, 1, 16}), y}, shared);
    regress(b, b.conv(b.batch_norm({y, x, x}, b.norm_weights(32), {z, relu}), {1, 1, 5}));
  });
  // With more than 8,192 pixels, the GPU backend's norm takes several blocks, and its bias three launches.
  table.add("batch_norm_of_several_and_a_bias_large", Mode::train, [](Builder& b) {
    const TensorId x = b.conv(b.input({3, 2, 53, 52}), {1, 1, 2});
    const TensorId y = b.batch_norm({x, x}, b.norm_weights(4));
    regress(b, b.conv(y, {.channels = 1, .bias = true}));
  });
  table.add("batch_norm_large",
            [](Builder& b) { regress(b, b.batch_norm(image(b, {5, 40, 15, 15}), then_relu)); });
  // A variance near the usual epsilon shows it in training; only a large epsilon shows in inference.
  table.add("batch_norm_epsilon", [](Builder& b) {
    TensorId x = b.batch_norm(image(b, {2, 5, 4, 4}, 0.004));
    for (const bool after_conv : {true, false}) {
      if (after_conv) x = b.conv(x, {3, 1, 5});
      const Weights norm = b.norm_weights(5);
      x = b.add(BatchNorm{.inputs = {x}, .scale = norm.weight, .shift = *norm.bias, .epsilon = 0.5});
    }
    regress(b, x);
  });
  table.add("layer_norm", [](Builder& b) {
    const TensorId x = rows(b, {3, 5, 17});
    classify(b, b.layer_norm(b.dense(b.layer_norm(x), 17, {.residual = x})));
  });
  table.add("layer_norm_epsilon", [](Builder& b) {
    const Weights norm = b.norm_weights(40);
    const TensorId x = b.layer_norm(rows(b, {1, 1, 40}, 0.004));
    classify(b, b.add(LayerNorm{x, norm.weight, *norm.bias, 0.5}));
  });
  table.add("layer_norm_and_gelu_large",
            [](Builder& b) { classify(b, b.add(Gelu{{b.layer_norm(rows(b, {4, 33, 300}))}})); });
  table.add("rms_norm", [](Builder& b) {
    const TensorId x = rows(b, {3, 4, 17});
    const TensorId y = b.dense(b.add(RmsNorm{x, b.norm_scale(17)}), 17, {.residual = x});
    classify(b, b.add(RmsNorm{b.dense(y, 264), b.norm_scale(264)}));
  });
  // A GPU's thread group holds 4,096 columns in the backward pass, and takes several of these rows.
  table.add("norms_of_long_rows_large", [](Builder& b) {
    const TensorId x = b.layer_norm(rows(b, {11, 4200}));
    classify(b, b.add(RmsNorm{x, b.norm_scale(4200)}));
  });
  table.add("rms_norm_epsilon",
            [](Builder& b) { classify(b, b.add(RmsNorm{rows(b, {5, 8}), b.norm_scale(8), 0.5})); });
}

}  // namespace dnnsweep::verify
