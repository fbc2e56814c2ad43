// What a graph computes, in plain loops and double precision. It shares no arithmetic with any backend, and
// has no backward pass: derivatives are central differences.
#pragma once

#include <map>

#include "models/graph/graph.hpp"

namespace dnnsweep::verify {

using Values = std::vector<double>;

/// The values of an input, indices or a parameter.
Values seeded_values(const Graph& graph, TensorId id);

class Reference {
 public:
  /// Runs the graph forward.
  explicit Reference(Graph graph);

  const Graph& graph() const { return graph_; }
  const Values& operator[](TensorId id) const { return values_.at(id); }
  const std::map<TensorId, Values>& values() const { return values_; }
  double loss() const;
  /// The smallest distance of any ReLU's input or maximum from its other branch. If that is within rounding
  /// error, gradients are not determined.
  double margin() const { return margin_; }

  /// The loss's derivative as a parameter moves along `direction`.
  double slope(TensorId parameter, const Values& direction) const;
  /// Runs forward again with other values of some parameters.
  void replace(const std::map<TensorId, Values>& parameters);

 private:
  void forward(std::size_t first_node);

  Graph graph_;
  std::map<TensorId, Values> values_;
  double margin_ = 1;
};

}  // namespace dnnsweep::verify
