// Asks cuDNN's heuristics for engines that run an EngineGraph in the case's precision.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "backends/cudnn/engine_graph.hpp"
#include "models/graph/seeded.hpp"

namespace dnnsweep::cudnn {
namespace {

/// cuDNN uses TF32 unless those engines are excluded, and some engines round fp32 to 16 bits.
bool keeps_precision(const Descriptor& engine, const Arithmetic& arithmetic) {
  const auto notes = engine.get<cudnnBackendNumericalNote_t>(
      CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  return std::ranges::none_of(notes, [&](cudnnBackendNumericalNote_t note) {
    return note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
           (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && !arithmetic.allows_tensor_cores());
  });
}

bool compiles(const Descriptor& engine) {
  const auto notes = engine.get<cudnnBackendBehaviorNote_t>(
      CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
  return std::ranges::count(notes, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0;
}

/// `ids` are those of the operands and then of the scalars, which cuDNN reads from the host at every call.
Plan plan_of(std::string kernel, cudnnHandle_t handle, const Descriptor& configuration, const Shape& ids,
             const std::shared_ptr<std::vector<float>>& scalars) {
  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle)
      .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration)
      .finalize();
  const auto bind = [=](Addresses addresses, void* workspace) -> Task {
    for (float& scalar : *scalars) addresses.push_back(&scalar);
    Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
        .set_all(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses)
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
        .finalize();
    return [handle, plan, pack, alive = scalars] {
      check(cudnnBackendExecute(handle, plan.handle(), pack.handle()));
    };
  };
  return {std::move(kernel),
          plan.get<Index>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64).at(0), bind};
}

}  // namespace

std::vector<Candidate> EngineGraph::candidates(const Descriptor& graph, cudnnBackendHeurMode_t mode) const {
  Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode)
      .finalize();
  Shape ids = operand_ids_;
  ids.insert(ids.end(), scalar_ids_.begin(), scalar_ids_.end());

  std::vector<Candidate> offered;
  const Index count = heuristic.count_children(CUDNN_ATTR_ENGINEHEUR_RESULTS);
  for (const Descriptor& configuration :
       heuristic.get_children(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, count)) {
    const Descriptor engine =
        configuration.get_children(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR).at(0);
    if (!keeps_precision(engine, gpu_.arithmetic())) continue;
    const std::string kernel =
        fmt::format("{} engine {} {} {}", name_,
                    engine.get<Index>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64).at(0),
                    mode == CUDNN_HEUR_MODE_FALLBACK ? "fallback" : "rank", offered.size());
    offered.push_back({[=, this] { return plan_of(kernel, gpu_.device().dnn, configuration, ids, scalars_); },
                       compiles(engine)});
  }
  return offered;
}

std::optional<Plan> EngineGraph::plan(Search search) {
  std::uint64_t digest = 0;
  for (const Descriptor& operation : operations_) digest = mix(digest ^ operation.digest());
  for (const float scalar : *scalars_) digest = mix(digest ^ std::bit_cast<std::uint32_t>(scalar));

  // Operations are finalized inside the search, so that the caller can fall back if cuDNN rejects one.
  std::optional<Descriptor> graph;
  const auto choose = [&](cudnnBackendHeurMode_t mode) {
    const Problem problem{fmt::format("{}:{:016x}:{}", name_, digest, static_cast<int>(mode)),
                          operand_bytes_};
    return gpu_.tuner().choose(problem, [&] {
      if (!graph) {
        for (Descriptor& operation : operations_) operation.finalize();
        graph =
            Descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
                .set<cudnnHandle_t>(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, gpu_.device().dnn)
                .set_children(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations_)
                .finalize();
      }
      return candidates(*graph, mode);
    });
  };
  std::optional<Plan> found = choose(CUDNN_HEUR_MODE_A);
  return found || search == Search::recommended ? found : choose(CUDNN_HEUR_MODE_FALLBACK);
}

}  // namespace dnnsweep::cudnn
