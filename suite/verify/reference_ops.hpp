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

  /// Each op's file in suite/verify/ops/ specialises this. The linker names an op that has none.
  template <class Operation>
  Values compute(const Operation& op) const;
  /// activation(y + residual).
  Values finish(Values y, std::optional<TensorId> residual, Activation activation) const;
};

}  // namespace dnnsweep::verify
