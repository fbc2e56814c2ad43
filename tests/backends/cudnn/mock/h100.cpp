// Engines from the real cuDNN, which can plan for a card that it has only a description of.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "tests/backends/cudnn/mock/engines.hpp"

namespace dnnsweep::mock {
namespace {

void set(const RealDescriptor& descriptor, Name name, cudnnBackendAttributeType_t type, Index count,
         const void* values) {
  accepted(REAL(cudnnBackendSetAttribute)(descriptor.get(), name, type, count, values));
}

void set(const RealDescriptor& descriptor, Name name, const RealDescriptor& part) {
  const void* pointer = part.get();
  set(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, static_cast<const void*>(&pointer));
}

template <class T>
std::vector<T> get(const RealDescriptor& descriptor, Name name, cudnnBackendAttributeType_t type,
                   std::vector<T> room) {
  Index count = 0;
  accepted(REAL(cudnnBackendGetAttribute)(descriptor.get(), name, type, std::ssize(room), &count,
                                          static_cast<void*>(room.data())));
  room.resize(count);
  return room;
}

std::vector<RealDescriptor> get(const RealDescriptor& descriptor, Name name,
                                cudnnBackendDescriptorType_t kind, Index count) {
  std::vector<RealDescriptor> real_descriptors;
  std::vector<void*> pointers;
  while (std::ssize(real_descriptors) < count)
    pointers.push_back(real_descriptors.emplace_back(make_real_descriptor(kind)).get());
  if (count > 0)
    real_descriptors.resize(get(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, pointers).size());
  return real_descriptors;
}

RealDescriptor finalized(RealDescriptor descriptor) {
  accepted(REAL(cudnnBackendFinalize)(descriptor.get()));
  return descriptor;
}

/// An H100 SXM with 80 GB. The figures were not read from a card.
RealDescriptor describe_h100() {
  const std::string text = nlohmann::json{{"deviceName", "NVIDIA H100 80GB HBM3"},
                                          {"deviceVer", 900},
                                          {"driverVer", 13000},
                                          {"cudaDeviceId", 0},
                                          {"pciDeviceId", 0},
                                          {"isTccDriver", 0},
                                          {"supportCoopLaunch", 1},
                                          {"multiProcessorCount", 132},
                                          {"smClockRateKHz", 1'980'000},
                                          {"memClockRateKHz", 2'619'000},
                                          {"totalGlobalMem", 85'017'493'504},
                                          {"l2CacheSize", 50 << 20},
                                          {"maxSharedMemoryPerBlock", 48 << 10},
                                          {"maxSharedMemoryPerBlockOptin", 227 << 10},
                                          {"reservedSharedMemoryPerBlock", 1 << 10},
                                          {"maxRegistersPerSM", 1 << 16},
                                          {"regsPerBlock", 1 << 16},
                                          {"warpSize", 32},
                                          {"maxCtasPerSM", 32},
                                          {"maxThreadsPerSM", 2048},
                                          {"maxThreadsPerBlock", 1024},
                                          {"maxBlockSize", {1024, 1024, 64}},
                                          {"maxGridSize", {0x7FFFFFFF, 0xFFFF, 0xFFFF}}}
                               .dump();
  const RealDescriptor card = make_real_descriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
  set(card, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, std::ssize(text) + 1, text.c_str());
  return finalized(card);
}

RealDescriptor real_graph(const Descriptor& graph) {
  std::vector<void*> operations;
  for (const auto& operation : graph[CUDNN_ATTR_OPERATIONGRAPH_OPS].parts)
    operations.push_back(operation->real_descriptor.get());
  const RealDescriptor real_descriptor = make_real_descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  set(real_descriptor, CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(operations),
      static_cast<const void*>(operations.data()));
  return finalized(real_descriptor);
}

Index workspace_of_plan(const RealDescriptor& configuration, const RealDescriptor& card) {
  const RealDescriptor plan = make_real_descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  set(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
  set(plan, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, card);
  return get(finalized(plan), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, Sizes(1)).at(0);
}

bool compiles(const Engine& engine) {
  return std::ranges::count(engine.behaviour, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0;
}

}  // namespace

Engines list_h100_engines(const Descriptor& graph, cudnnBackendHeurMode_t mode) {
  static const RealDescriptor& card =
      *new RealDescriptor(describe_h100());  // cuDNN may be gone before a static is destroyed
  const RealDescriptor operations = real_graph(graph);
  const RealDescriptor heuristic = make_real_descriptor(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  set(heuristic, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, operations);
  set(heuristic, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, card);
  set(heuristic, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode);
  const auto count = static_cast<Index>(get(finalized(heuristic), CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                            CUDNN_TYPE_BACKEND_DESCRIPTOR, std::vector<void*>())
                                            .size());

  Engines engines;
  const auto planned = std::make_shared<bool>(false);
  for (const RealDescriptor& configuration :
       get(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, count)) {
    const RealDescriptor real =
        get(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
    Engine engine{graph, get(real, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, Sizes(1)).at(0)};
    engine.numerics = get(real, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                          std::vector<cudnnBackendNumericalNote_t>(CUDNN_NUMERICAL_NOTE_TYPE_COUNT));
    engine.behaviour = get(real, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                           std::vector<cudnnBackendBehaviorNote_t>(CUDNN_BEHAVIOR_NOTE_TYPE_COUNT));
    engine.plan = [=, compiled = compiles(engine), alive = std::vector{operations, heuristic}] {
      supported_if(!*planned, "one plan from a list is proof enough");
      const Index bytes = compiled ? 0 : workspace_of_plan(configuration, card);
      *planned = true;
      return bytes;
    };
    engines.push_back(std::make_shared<Engine>(std::move(engine)));
  }
  // Code that is compiled at run time cannot be loaded without a card, so such an engine is accepted without
  // a plan, and only where no other can be planned.
  std::ranges::stable_partition(engines, [](const auto& engine) { return !compiles(*engine); });
  return engines;
}

}  // namespace dnnsweep::mock
