// A graph's batch: a rank's share of it, and the copies of it that are fed from the host.
#pragma once

#include <cstddef>
#include <span>

#include "models/graph/graph.hpp"

namespace dnnsweep {

/// The graph that one rank computes: its consecutive share of the examples, with the losses still weighted
/// for the global batch. Throws ModelError unless the batch divides by the number of ranks.
Graph rank_share(Graph graph, std::int64_t rank);

/// The number of examples in a graph.
std::int64_t batch_of(const Graph& graph);
/// The same model with another batch. Each loss is weighted in inverse proportion, as a mean is.
Graph with_batch(Graph graph, std::int64_t batch);

/// Maps the elements of one rank's logits to their indices in the checksum, which is of the global batch.
struct LogitIndices {
  std::int64_t first = 0;
  std::int64_t run = 1;  // this many consecutive elements are consecutive in the global batch too
  std::int64_t ranks = 1;

  constexpr std::int64_t operator()(std::int64_t i) const {
    return first + i + (ranks == 1 ? 0 : i / run * run * (ranks - 1));
  }
};

/// `before` is the number of this rank's logits in earlier losses.
LogitIndices logit_indices(const Graph& share, TensorId logits, std::int64_t before);

/// The host keeps this many batches, and the steps take them in turn.
inline constexpr int host_batch_count = 3;

/// The inputs, tokens and labels that each step copies from the host. None if the feed is `device`.
std::vector<TensorId> fed_tensors(const Graph& graph);
/// Of one batch on the host, which has 4 bytes for each element.
std::int64_t feed_bytes(const Graph& graph);
/// Writes a fed tensor of host batch `number` in its logical order: the seeded one, rotated by that many
/// examples.
void fill_host_batch(const Graph& graph, TensorId id, int number, void* values);

}  // namespace dnnsweep
