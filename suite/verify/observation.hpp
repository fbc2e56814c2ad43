// What a worker can be seen to compute for a graph.
#pragma once

#include "suite/verify/reference.hpp"
#include "suite/workers/worker.hpp"

namespace dnnsweep::verify {

struct Totals {
  double loss = 0;
  double gradient_norm = 0;  // training only
  double second_loss = 0;    // of the second step
  Checksum checksum;
};

struct Observation {
  Totals totals;
  Totals uninspected;                    // of the program that would be timed
  std::map<TensorId, Values> outputs;    // of the nodes that every backend must keep
  std::map<TensorId, Values> gradients;  // of the parameters, in training
  std::map<TensorId, Values> updated;    // the parameters after one step of training
};

Values read_tensor(Worker& worker, TensorId id, Part part);

/// The outputs that a worker must keep when it is inspected, in the order of their nodes.
std::vector<TensorId> kept_outputs(const Graph& graph);

/// Whether the worker has the optional request `read`.
bool can_be_inspected(Worker& worker, const Graph& graph);

/// Without `inspect`, it has no tensors.
Observation observe(Worker& worker, const Graph& graph, bool inspect = true);

}  // namespace dnnsweep::verify
