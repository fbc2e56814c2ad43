#include "tests/backends/cudnn/mock/engines.hpp"

#include <algorithm>

#include "tests/backends/cudnn/mock/switches.hpp"

namespace dnnsweep::mock {
namespace {

constexpr Index workspace_bytes = 12288;

/// Attention, the one use of matmuls, has engines only for head sizes that divide by 8.
bool fits_an_engine(const Descriptor& graph) {
  for (const auto& operation : graph[CUDNN_ATTR_OPERATIONGRAPH_OPS].parts)
    if (operation->kind == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
      return operation->part(CUDNN_ATTR_OPERATION_MATMUL_ADESC)
                     .list<Index>(CUDNN_ATTR_TENSOR_DIMENSIONS)
                     .back() %
                 8 ==
             0;
  return true;
}

}  // namespace

Type Engine::multiplied() const {
  if (std::ranges::count(numerics, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) > 0) return Type::fp16;
  return std::ranges::count(numerics, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) > 0 ? Type::tf32 : Type::fp32;
}

Engines list_engines(const Descriptor& graph, cudnnBackendHeurMode_t mode) {
  if (switches().h100) return list_h100_engines(graph, mode);
  const bool fallback = mode == CUDNN_HEUR_MODE_FALLBACK,
             single = graph[CUDNN_ATTR_OPERATIONGRAPH_OPS].parts.size() == 1;
  if (!fits_an_engine(graph) || (switches().no_engines && !(fallback && single))) return {};

  Engines engines;
  const auto offer = [&](Index index, const std::vector<cudnnBackendNumericalNote_t>& numerics, bool plans) {
    const auto plan = [plans] {
      supported_if(plans, "plans for this engine are switched off");
      return workspace_bytes;
    };
    engines.push_back(std::make_shared<Engine>(Engine{graph, index, numerics, {}, plan}));
    if (const auto cost = switches().second_cost)
      engines.push_back(std::make_shared<Engine>(Engine{graph, index + 10, numerics, {}, plan, *cost}));
  };
  // As on a real card, the first choices are wrong for true fp32, and for a single operation only the
  // fallback list is sure to have a working engine.
  if (fallback) {
    if (single) offer(0, {}, true);
  } else {
    offer(2, {CUDNN_NUMERICAL_NOTE_TENSOR_CORE, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS},
          !switches().no_plans);
    offer(1, {CUDNN_NUMERICAL_NOTE_TENSOR_CORE}, !switches().no_plans);
    if (!single) offer(3, {}, !switches().no_plans);
  }
  return engines;
}

}  // namespace dnnsweep::mock
