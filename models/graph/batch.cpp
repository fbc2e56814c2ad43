#include "models/graph/batch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "models/graph/seeded.hpp"

namespace dnnsweep {
namespace {

/// The number of elements from the batch axis on.
std::int64_t batch_run(const Graph& graph, const Tensor& tensor) {
  return element_count(Shape(tensor.shape.begin() + graph.batch_axis, tensor.shape.end()));
}

void take_share(Tensor& tensor, const Graph& graph) {
  const std::int64_t ranks = graph.settings.ranks;
  std::int64_t& batch = tensor.shape.at(graph.batch_axis);
  if (batch % ranks != 0)
    throw ModelError(
        fmt::format("the batch of {}, {}, does not divide by {} ranks", tensor.name, batch, ranks));
  batch /= ranks;
  if (tensor.role == Role::activation) return;
  Fill& fill = tensor.fill;
  if (graph.batch_axis + 1 == std::ssize(tensor.shape)) {
    fill.first += graph.rank * batch;
    fill.row_gap += (ranks - 1) * batch;
  } else if (graph.batch_axis == 0) {
    fill.first += graph.rank * (tensor.size() + tensor.rows() * fill.row_gap);
  } else {
    throw ModelError(fmt::format("with ranks, the batch must be the first or last axis of {}", tensor.name));
  }
}

template <class T>
void rotate_examples(std::span<T> values, std::int64_t run, std::int64_t batch, int by) {
  for (auto first = values.begin(); first != values.end(); first += run)
    std::rotate(first, first + by % batch * (run / batch), first + run);
}

}  // namespace

Graph rank_share(Graph graph, std::int64_t rank) {
  if (!graph.settings.data_parallel()) return graph;
  graph.rank = rank;
  for (Tensor& tensor : graph.tensors) {
    if (tensor.role == Role::input || tensor.role == Role::indices) take_share(tensor, graph);
  }
  for (const Node& node : graph.nodes) {
    if (!as_loss(node.op)) take_share(graph.tensors[node.output], graph);
  }
  return graph;
}

std::int64_t batch_of(const Graph& graph) {
  return graph[graph.nodes.at(0).output].shape.at(graph.batch_axis);
}

Graph with_batch(Graph graph, std::int64_t batch) {
  const std::int64_t before = batch_of(graph);
  if (batch == before) return graph;
  for (Tensor& tensor : graph.tensors) {
    if (tensor.role != Role::input && tensor.role != Role::indices) continue;
    std::int64_t& size = tensor.shape.at(graph.batch_axis);  // a cache has it once for each head
    size = product({size / before, batch});
    element_count(tensor.shape);  // refuses a size that overflows
  }
  for (Node& node : graph.nodes) {
    graph.tensors[node.output].shape = output_shape(node.op, graph.tensors);
    if (Loss* loss = as_loss(node.op))
      loss->weight *= static_cast<double>(before) / static_cast<double>(batch);
  }
  return graph;
}

LogitIndices logit_indices(const Graph& share, TensorId logits, std::int64_t before) {
  const std::int64_t ranks = share.settings.rank_count();
  const std::int64_t run = batch_run(share, share[logits]);
  return {before * ranks + share.rank * run, run, ranks};
}

std::vector<TensorId> fed_tensors(const Graph& graph) {
  if (graph.settings.feed == Feed::device) return {};
  std::set<TensorId> fed;
  for (const Node& node : graph.nodes) {
    if (node.prefill) continue;
    for (const TensorId id : operands_but_caches(node.op)) {
      if (graph[id].role == Role::input || graph[id].role == Role::indices) fed.insert(id);
    }
  }
  return {fed.begin(), fed.end()};
}

std::int64_t feed_bytes(const Graph& graph) {
  std::int64_t bytes = 0;
  for (const TensorId id : fed_tensors(graph)) bytes = sum({bytes, product({graph[id].size(), 4})});
  return bytes;
}

void fill_host_batch(const Graph& graph, TensorId id, int number, void* values) {
  const Tensor& tensor = graph[id];
  const auto fill = [&]<class T>(T* first, const auto& generate) {
    const std::span all(first, tensor.size());
    generate(tensor, graph.settings.seed, 0, all);
    rotate_examples(all, batch_run(graph, tensor), tensor.shape.at(graph.batch_axis), number);
  };
  if (tensor.role == Role::indices) {
    fill(static_cast<std::int32_t*>(values), fill_indices);
  } else {
    fill(static_cast<float*>(values), fill_values);
  }
}

}  // namespace dnnsweep
