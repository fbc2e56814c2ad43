// The reference's forward arithmetic, op by op.
#pragma once

#include "suite/verify/reference.hpp"

namespace dnnsweep::verify {

/// Computes one node from the values before it.
struct ReferenceOps {
  const Graph& graph;
  const std::map<TensorId, Values>& values;
  const Shape& out;
  double& margin;  // see Reference::margin

  // In reference_images.cpp.
  Values compute(const Conv& op) const;
  Values compute(const BatchNorm& op) const;
  Values compute(const Pool& op) const;
  Values compute(const GlobalPool& op) const;
  Values compute(const Concat& op) const;
  Values compute(const Upsample& op) const;
  Values compute(const FocalLoss& op) const;
  Values compute(const HuberLoss& op) const;

  // In reference_rows.cpp.
  Values compute(const Dense& op) const;
  Values compute(const LayerNorm& op) const;
  Values compute(const Relu& op) const;
  Values compute(const Gelu& op) const;
  Values compute(const Embedding& op) const;
  Values compute(const Recurrent& op) const;
  Values compute(const Attention& op) const;
  Values compute(const CachedAttention& op) const;
  Values compute(const RmsNorm& op) const;
  Values compute(const SwiGlu& op) const;
  Values compute(const LastPosition& op) const;
  Values compute(const Rotary& op) const;
  Values compute(const GroupedAttention& op) const;
  Values compute(const GroupedCachedAttention& op) const;
  Values compute(const Experts& op) const;
  Values compute(const SoftmaxLoss& op) const;
  /// activation(y + residual).
  Values finish(Values y, std::optional<TensorId> residual, Activation activation) const;
};

}  // namespace dnnsweep::verify
