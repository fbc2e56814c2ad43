// Groups gradients into buckets, each of which is reduced while the backward pass goes on.
#pragma once

#include <utility>

#include "models/graph/graph.hpp"

namespace dnnsweep {

/// Only the last bucket's reduction is exposed, so a model has many. A bucket is still large enough for a
/// network's latency not to matter.
std::int64_t bucket_bytes(const Graph& graph);

/// `Gradient` is a backend's handle of one.
template <class Gradient>
class Bucket {
 public:
  explicit Bucket(const Graph& graph) : capacity_(bucket_bytes(graph)) {}

  /// Gradients are added in the order in which they become final.
  void add(Gradient gradient, std::int64_t bytes) {
    gradients_.push_back(std::move(gradient));
    bytes_ += bytes;
  }
  bool full() const { return bytes_ >= capacity_; }
  /// Leaves the bucket empty.
  std::vector<Gradient> take() {
    bytes_ = 0;
    return std::exchange(gradients_, {});
  }

 private:
  std::int64_t capacity_;
  std::int64_t bytes_ = 0;
  std::vector<Gradient> gradients_;
};

}  // namespace dnnsweep
