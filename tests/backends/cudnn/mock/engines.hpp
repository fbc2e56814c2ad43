// The engines that a heuristic lists. All run the same interpreter; their notes decide how it rounds.
#pragma once

#include "tests/backends/cudnn/mock/descriptor.hpp"

namespace dnnsweep::mock {

struct Engine {
  /// What the fp32 operands of a matmul are rounded to.
  Type multiplied() const;

  Descriptor graph;
  Index index = 0;
  std::vector<cudnnBackendNumericalNote_t> numerics = {};
  std::vector<cudnnBackendBehaviorNote_t> behaviour = {};
  std::function<Index()> plan = {};  // refuses, or gives the bytes of workspace
  double cost = 1;
};
using Engines = std::vector<std::shared_ptr<const Engine>>;

Engines list_engines(const Descriptor& graph, cudnnBackendHeurMode_t mode);

/// What the real cuDNN lists for a description of an H100.
Engines list_h100_engines(const Descriptor& graph, cudnnBackendHeurMode_t mode);

}  // namespace dnnsweep::mock
