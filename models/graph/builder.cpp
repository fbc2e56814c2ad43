#include "models/graph/builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace dnnsweep {
namespace {

constexpr double bias_scale = 0.01;
constexpr double norm_spread = 0.1;

/// Whether small gradients would underflow without a loss scale.
bool needs_loss_scale(Precision precision) {
  switch (precision) {
    case Precision::fp16:
      return true;
    case Precision::fp32:
    case Precision::tf32:
    case Precision::bf16:
    case Precision::int8:
    case Precision::fp8:
    case Precision::w8a16:
    case Precision::w4a16:
      return false;
  }
  unknown_value(precision);
}

double loss_scale(const Graph& graph) {
  constexpr double largest_logit_gradient = 4;
  constexpr double largest_scale = 0x1p14;  // cuDNN gives weight gradients in fp16, which overflows at 2^16
  double largest_weight = 0;
  for (const Node& node : graph.nodes) {
    if (const Loss* loss = as_loss(node.op)) largest_weight = std::max(largest_weight, loss->weight);
  }
  if (!graph.settings.training() || !needs_loss_scale(graph.settings.precision) || largest_weight == 0)
    return 1;
  return std::exp2(std::floor(std::log2(std::min(largest_logit_gradient / largest_weight, largest_scale))));
}

Fill positions_of(const Text& text, std::int64_t stream, std::int64_t first, std::int64_t end) {
  return {.stream = stream, .classes = text.vocab, .first = first, .row_gap = text.length - (end - first)};
}

}  // namespace

Graph Builder::finish() {
  graph_.loss_scale = loss_scale(graph_);
  return std::move(graph_);
}

void Builder::adopt(Graph graph) {
  graph.settings = graph_.settings;
  graph_ = std::move(graph);
}

TensorId Builder::seeded(std::string name, Role role, Shape shape, Fill fill) {
  if (graph_.tensors.size() >= max_tensors) {
    throw ModelError(fmt::format("the model is too deep: it has over {} tensors", max_tensors));
  }
  element_count(shape);  // refuses a size that overflows
  graph_.tensors.push_back({std::move(name), role, std::move(shape), std::move(fill)});
  return TensorId{static_cast<int>(graph_.tensors.size()) - 1};
}

TensorId Builder::add(Op op) {
  const TensorId output = seeded(fmt::format("{}_{}", op_name(op), graph_.nodes.size()), Role::activation,
                                 output_shape(op, graph_.tensors), {});
  graph_.nodes.push_back({std::move(op), output, prefill_});
  return output;
}

TensorId Builder::input(Shape shape) {
  return seeded("input", Role::input, std::move(shape), {.stream = 0, .scale = 0.5});
}

TensorId Builder::tokens(Shape shape, std::int64_t vocab) {
  return seeded("tokens", Role::indices, std::move(shape), {.stream = 0, .classes = vocab});
}

TensorId Builder::labels(Shape shape, std::int64_t classes) {
  return seeded("labels", Role::indices, std::move(shape), {.stream = 1, .classes = classes});
}

TensorId Builder::tokens_of(const Text& text, std::int64_t first, std::int64_t end) {
  return seeded("tokens", Role::indices, {text.batch, end - first}, positions_of(text, 0, first, end));
}

TensorId Builder::labels_of(const Text& text, std::int64_t first, std::int64_t end) {
  return seeded("labels", Role::indices, {text.batch, end - first}, positions_of(text, 1, first, end));
}

TensorId Builder::cache(Shape shape) {
  const std::int64_t stream = next_stream_++;
  return seeded(fmt::format("cache_{}", stream), Role::input, std::move(shape),
                {.stream = stream, .scale = 1});
}

TensorId Builder::parameter(const std::string& kind, Shape shape, double scale, double offset) {
  const std::int64_t stream = next_stream_++;
  return seeded(fmt::format("{}_{}", kind, stream), Role::parameter, std::move(shape),
                {.stream = stream, .offset = offset, .scale = scale});
}

Weights Builder::weights(Shape shape, bool bias) {
  const std::int64_t outputs = shape.front();
  const std::int64_t fan_in = element_count(shape) / outputs;
  const TensorId weight = parameter("weight", std::move(shape), std::sqrt(6 / static_cast<double>(fan_in)));
  return {weight, bias ? std::optional(parameter("bias", {outputs}, bias_scale)) : std::nullopt};
}

Weights Builder::norm_weights(std::int64_t width, double typical_scale) {
  return {norm_scale(width, typical_scale), parameter("shift", {width}, norm_spread)};
}

TensorId Builder::norm_scale(std::int64_t width, double typical) {
  return parameter("scale", {width}, norm_spread, typical);
}

TensorId Builder::dense(TensorId x, std::int64_t width, Epilogue epilogue) {
  return dense(x, weights({width, shape(x).back()}, true), epilogue);
}

TensorId Builder::conv(TensorId x, ConvShape conv, Epilogue epilogue) {
  const Shape filter{conv.channels, shape(x).at(1) / conv.groups, conv.kernel, conv.kernel};
  return this->conv(x, weights(filter, conv.bias), conv, epilogue);
}

TensorId Builder::batch_norm(TensorId x, Epilogue epilogue) {
  return batch_norm({x}, norm_weights(shape(x).at(1)), epilogue);
}

TensorId Builder::layer_norm(TensorId x) { return layer_norm(x, norm_weights(shape(x).back())); }

TensorId Builder::recurrent(TensorId x, Cell cell, std::int64_t layers) {
  const std::int64_t width = shape(x).back();
  const std::int64_t gates = gate_count(cell) * width;
  const double scale = std::sqrt(1 / static_cast<double>(width));
  Recurrent op{.input = x, .cell = cell};
  for (std::int64_t layer = 0; layer < layers; ++layer) {
    op.input_weights.push_back(parameter("input_weight", {gates, width}, scale));
    op.state_weights.push_back(parameter("state_weight", {gates, width}, scale));
    op.input_biases.push_back(parameter("input_bias", {gates}, bias_scale));
    op.state_biases.push_back(parameter("state_bias", {gates}, bias_scale));
  }
  return add(std::move(op));
}

TensorId Builder::dense(TensorId x, const Weights& weights, Epilogue epilogue) {
  return add(Dense{x, weights.weight, weights.bias, epilogue.residual, epilogue.activation});
}

TensorId Builder::conv(TensorId x, const Weights& weights, ConvShape conv, Epilogue epilogue) {
  return add(Conv{.input = x,
                  .weight = weights.weight,
                  .bias = weights.bias,
                  .residual = epilogue.residual,
                  .stride = conv.stride,
                  .padding = conv.padded ? conv.kernel / 2 : 0,
                  .groups = conv.groups,
                  .activation = epilogue.activation});
}

TensorId Builder::batch_norm(std::vector<TensorId> inputs, const Weights& weights, Epilogue epilogue) {
  return add(BatchNorm{std::move(inputs), weights.weight, weights.bias.value(), epilogue.residual,
                       epilogue.activation});
}

TensorId Builder::layer_norm(TensorId x, const Weights& weights) {
  return add(LayerNorm{x, weights.weight, weights.bias.value()});
}

void Builder::softmax_loss(TensorId logits, std::optional<TensorId> target) {
  if (!target) target = labels(Shape(shape(logits).begin(), shape(logits).end() - 1), shape(logits).back());
  add(SoftmaxLoss{{logits, *target, 1 / static_cast<double>(graph_[logits].rows())}});
}

}  // namespace dnnsweep
