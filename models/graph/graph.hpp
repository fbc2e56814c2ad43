// A model as data: nodes over named tensors, in the order in which they run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/graph/ops.hpp"
#include "models/graph/settings.hpp"
#include "models/graph/source.hpp"

namespace dnnsweep {

/// Bounds the time and memory that a mistyped depth can take.
inline constexpr std::size_t max_tensors = 200'000;

struct Node {
  Op op;
  TensorId output{};     // its name is also the node's name
  bool prefill = false;  // runs once, untimed, to fill a decoder's caches
};

/// Loss nodes belong to a training step. In the other modes they run untimed, when the loss is asked for.
struct Graph {
  Settings settings;
  Tensors tensors;
  std::vector<Node> nodes;
  double loss_scale = 1;  // a power of two that multiplies the loss before the backward pass
  int batch_axis = 0;     // of every tensor but the parameters, the losses and a decoder's seeded caches
  std::int64_t rank = 0;  // set by rank_share(), and never sent
  /// For counting bytes: what the worker keeps a quantised case's other values in. It is never sent.
  Precision unquantised = Precision::bf16;
  /// If set, there are no tensors and no nodes. It is sent beside the graph, and is never read from JSON, so
  /// that a graph's file cannot name code.
  std::optional<ModelSource> source = {};

  const Tensor& operator[](TensorId id) const { return tensors[id]; }

  /// In the order of their streams.
  std::vector<TensorId> parameters() const;
  bool takes_gradient(TensorId id) const;
  bool has_op_that(bool OpTraits::* trait) const;
  /// The precision of the activations, the caches and the weights that are not quantised.
  Precision floats() const { return is_quantised(settings.precision) ? unquantised : settings.precision; }
  bool in_step(const Node& node) const { return !node.prefill && (settings.training() || !as_loss(node.op)); }
};

/// The output shape of `op`. Throws ModelError where its operands are incompatible.
Shape output_shape(const Op& op, const Tensors& tensors);

}  // namespace dnnsweep
