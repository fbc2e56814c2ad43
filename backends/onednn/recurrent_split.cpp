#include "backends/onednn/recurrent_split.hpp"

#include "backends/onednn/threads.hpp"

namespace dnnsweep::onednn {

// The limits were tuned on two cores with AVX2.
RecurrentSplit split_recurrent(const CellShape& cell, int threads) {
  constexpr std::int64_t least_rows_for_more = 32;  // with fewer, reading larger weights limits a thread
  constexpr std::int64_t least_thread_multiply_adds = 1 << 16;  // at one position
  const std::int64_t synchronised =
      std::clamp<std::int64_t>(cell.batch * cell.weights / least_thread_multiply_adds, 1, threads);

  std::int64_t parts = std::min<std::int64_t>(threads, cell.batch);
  if (cell.weights > weights_in_cache) parts = std::min(parts, cell.batch / least_rows_for_more);
  if (cell.training) parts = std::min(parts, most_partial_sums / cell.weights);
  const bool enough = cell.weights > weights_in_cache ? parts == threads : 2 * parts >= synchronised;
  if (parts > 1 && enough) return {static_cast<int>(parts), true};
  return {static_cast<int>(synchronised), false};
}

}  // namespace dnnsweep::onednn
