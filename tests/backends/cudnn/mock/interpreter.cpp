#include "tests/backends/cudnn/mock/interpreter.hpp"

#include <algorithm>
#include <set>

#include "tests/backends/cudnn/mock/engines.hpp"
#include "tests/backends/cudnn/mock/operations.hpp"

namespace dnnsweep::mock {
namespace {

Index id_of(const Descriptor& tensor) { return tensor.value<Index>(CUDNN_ATTR_TENSOR_UNIQUE_ID); }

/// Calls visit(tensor, whether it is written) for the inputs and then the output of each operation.
void for_each_tensor(const Descriptor& graph, const auto& visit) {
  for (const auto& operation : graph[CUDNN_ATTR_OPERATIONGRAPH_OPS].parts) {
    const Name output = rule_for(*operation).output;
    for (const auto& [name, attribute] : operation->attributes)
      if (name != output && !attribute.parts.empty() &&
          attribute.parts[0]->kind == CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        visit(*attribute.parts[0], false);
    visit(operation->part(output), true);
  }
}

/// The tensors that a pack gives addresses for.
struct Bindings {
  std::map<Index, View> inputs, outputs;
  std::map<Index, Array> scalars;
};

Bindings bindings_of(const Descriptor& graph, const Descriptor& pack) {
  const auto ids = pack.list<Index>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const auto addresses = pack.list<const void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  Bindings bindings;
  for_each_tensor(graph, [&](const Descriptor& tensor, bool written) {
    const Index id = id_of(tensor);
    if (tensor.flag(CUDNN_ATTR_TENSOR_IS_VIRTUAL) || bindings.outputs.contains(id)) return;
    require(std::ranges::count(ids, id) == 1, "the pack must name tensor {} once", id);
    View view = layout_of(tensor);
    view.name = written ? "an output" : "an input";
    view.address = addresses.at(std::ranges::find(ids, id) - ids.begin());
    if (tensor.flag(CUDNN_ATTR_TENSOR_IS_BY_VALUE)) {
      require(view.address && !on_device(view.address), "tensor {} is passed by value, so from the host", id);
      bindings.scalars[id] = view.read();
      return;
    }
    written ? view.check_writable() : view.check();
    view.region().check(tensor.value<Index>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT));
    (written ? bindings.outputs : bindings.inputs)[id] = view;
  });
  return bindings;
}

void run(const Engine& engine, const Bindings& bindings) {
  std::map<Index, Array> values = bindings.scalars;
  for (const auto& [id, view] : bindings.inputs) values[id] = view.read();
  for (const auto& operation : engine.graph[CUDNN_ATTR_OPERATIONGRAPH_OPS].parts) {
    const Rule rule = rule_for(*operation);
    const View layout = layout_of(operation->part(rule.output));
    const Index id = id_of(operation->part(rule.output));
    const auto input = [&](Name name) -> const Array& { return values.at(id_of(operation->part(name))); };
    Array result = rule.compute({*operation, input, layout.sizes, engine.multiplied()});
    const float alpha = rule.blend ? operation->real(rule.blend->first, 1) : 1;
    const float beta = rule.blend ? operation->real(rule.blend->second, 0) : 0;
    const bool alone = engine.graph[CUDNN_ATTR_OPERATIONGRAPH_OPS].parts.size() == 1;
    if (alone) return bindings.outputs.at(id).write(std::move(result), alpha, beta);
    require(alpha == 1 && beta == 0, "a fused convolution takes alpha 1 and beta 0");
    values[id] = std::move(result).reshaped(layout.sizes).rounded(layout.type);
    if (bindings.outputs.contains(id)) bindings.outputs.at(id).write(values[id]);
  }
}

}  // namespace

void check_graph(const Descriptor& graph) {
  std::map<Index, View> seen;
  std::set<Index> unread;
  for_each_tensor(graph, [&](const Descriptor& tensor, bool written) {
    const Index id = id_of(tensor);
    const View layout = layout_of(tensor);
    const bool is_virtual = tensor.flag(CUDNN_ATTR_TENSOR_IS_VIRTUAL);
    const auto [first, fresh] = seen.emplace(id, layout);
    require(written ? fresh : !(fresh && is_virtual),
            "tensor {} is written twice, or read before it is written", id);
    require(first->second.type == layout.type && first->second.sizes == layout.sizes &&
                first->second.strides == layout.strides,
            "two tensors have the id {}", id);
    if (written && is_virtual) unread.insert(id);
    if (!written) unread.erase(id);
  });
  require(unread.empty(), "a virtual tensor is never read");
}

Work bind_pack(const Descriptor& plan, const Descriptor& pack) {
  const auto engine = plan.engines.at(0);
  const Bindings bindings = bindings_of(engine->graph, pack);
  const Name given = CUDNN_ATTR_VARIANT_PACK_WORKSPACE;
  const Region workspace = scratch("the workspace", pack.has(given) ? pack.value<void*>(given) : nullptr,
                                   plan.workspace_bytes, plan.workspace_bytes);
  for (const auto& [id, input] : bindings.inputs) input.region().check_apart_from({workspace});
  for (const auto& [id, output] : bindings.outputs) {
    output.region().check_apart_from({workspace});
    for (const auto& [other, input] : bindings.inputs) output.region().check_apart_from({input.region()});
  }
  return [=] {
    workspace.poison();
    run(*engine, bindings);
  };
}

}  // namespace dnnsweep::mock
