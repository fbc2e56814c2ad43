// Writes a graph layer by layer. Parameters get their random streams in order of creation.
#pragma once

#include <string>

#include "models/graph/graph.hpp"

namespace dnnsweep {

/// The parameters of a layer, for use in several nodes.
struct Weights {
  TensorId weight{};             // a norm's scale
  std::optional<TensorId> bias;  // a norm's shift
};

/// What follows a layer's own arithmetic: the residual is added, and then the activation is applied.
struct Epilogue {
  std::optional<TensorId> residual = {};
  Activation activation = Activation::none;
};
inline constexpr Epilogue then_relu{.activation = Activation::relu};

struct ConvShape {
  std::int64_t kernel = 1;
  std::int64_t stride = 1;
  std::int64_t channels = 0;  // of the output
  std::int64_t groups = 1;
  bool bias = false;
  bool padded = true;  // by kernel / 2
};

struct Text {
  std::int64_t batch = 0;
  std::int64_t length = 0;
  std::int64_t vocab = 0;
};

class Builder {
 public:
  explicit Builder(const Settings& settings) { graph_.settings = settings; }

  const Shape& shape(TensorId id) const { return graph_[id].shape; }
  /// Returns the graph. The builder must not be used afterwards.
  Graph finish();

  /// Starts from the tensors and nodes of another graph, and keeps the builder's own settings.
  void adopt(Graph graph);

  /// Adds any op, and returns its output.
  TensorId add(Op op);
  /// Marks the nodes added from now on as prefill, or as part of the step.
  void set_prefill(bool prefill) { prefill_ = prefill; }
  void set_batch_axis(int axis) { graph_.batch_axis = axis; }

  // Seeded data.
  TensorId seeded(std::string name, Role role, Shape shape, Fill fill);
  TensorId input(Shape shape);
  TensorId tokens(Shape shape, std::int64_t vocab);
  TensorId labels(Shape shape, std::int64_t classes);
  /// A decoder's tokens and labels are [batch, length]. These give the positions from `first` to before
  /// `end`.
  TensorId tokens_of(const Text& text, std::int64_t first, std::int64_t end);
  TensorId labels_of(const Text& text, std::int64_t first, std::int64_t end);
  /// Keys or values that a cache starts with. They take the next stream, as a parameter does.
  TensorId cache(Shape shape);

  // Parameters.
  TensorId parameter(const std::string& kind, Shape shape, double scale, double offset = 0);
  TensorId table(std::int64_t rows, std::int64_t width) { return parameter("table", {rows, width}, 1); }
  /// Weights [out, ...] scaled by their fan-in, and optionally a bias [out].
  Weights weights(Shape shape, bool bias);
  Weights norm_weights(std::int64_t width, double typical_scale = 1);
  TensorId norm_scale(std::int64_t width, double typical = 1);

  // Layers that make their own parameters.
  TensorId dense(TensorId x, std::int64_t width, Epilogue epilogue = {});
  TensorId conv(TensorId x, ConvShape conv, Epilogue epilogue = {});
  TensorId batch_norm(TensorId x, Epilogue epilogue = {});
  TensorId layer_norm(TensorId x);
  TensorId recurrent(TensorId x, Cell cell, std::int64_t layers);

  // Layers over parameters that were made before.
  TensorId dense(TensorId x, const Weights& weights, Epilogue epilogue = {});
  TensorId conv(TensorId x, const Weights& weights, ConvShape conv, Epilogue epilogue = {});
  TensorId batch_norm(std::vector<TensorId> inputs, const Weights& weights, Epilogue epilogue = {});
  TensorId layer_norm(TensorId x, const Weights& weights);

  /// Ends a model in the mean cross-entropy of `logits`, against new labels unless some are given.
  void softmax_loss(TensorId logits, std::optional<TensorId> target = {});

 private:
  Graph graph_;
  std::int64_t next_stream_ = 2;
  bool prefill_ = false;
};

}  // namespace dnnsweep
