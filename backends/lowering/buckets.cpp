#include "backends/lowering/buckets.hpp"

#include <algorithm>

namespace dnnsweep {

std::int64_t bucket_bytes(const Graph& graph) {
  constexpr std::int64_t buckets = 16, least_bytes = 128 << 10, most_bytes = 25 << 20;
  std::int64_t bytes = 0;
  for (const TensorId id : graph.parameters()) bytes += 4 * graph[id].size();
  return std::clamp(bytes / buckets, least_bytes, most_bytes);
}

}  // namespace dnnsweep
