#include "suite/measure/batch_search.hpp"

#include <fmt/format.h>

#include <numeric>

#include "models/family.hpp"
#include "suite/measure/platform_case.hpp"
#include "suite/measure/round.hpp"

namespace dnnsweep {
namespace {

/// The batches that a search may give, by their index from 1.
class Candidates {
 public:
  explicit Candidates(const Case& spec)
      : ranks_(spec.settings().rank_count()), grain_(std::lcm(ranks_, 8)), fine_(15 / ranks_) {}

  std::int64_t operator[](std::int64_t index) const {
    return index <= fine_ ? index * ranks_ : (index - fine_ + 15 / grain_) * grain_;
  }
  /// How many are at most `batch`.
  std::int64_t up_to(std::int64_t batch) const {
    return batch < 16 ? batch / ranks_ : fine_ + batch / grain_ - 15 / grain_;
  }

 private:
  std::int64_t ranks_;
  std::int64_t grain_;
  std::int64_t fine_;  // those below 16
};

/// The last index up to `high` that passes, given that `low` does. `high` itself is the first guess.
std::int64_t bisect(std::int64_t low, std::int64_t high, const std::function<bool(std::int64_t)>& passes) {
  for (std::int64_t guess = high; low < high; guess = std::midpoint(high, low)) {
    if (passes(guess)) {
      low = guess;
    } else {
      high = guess - 1;
    }
  }
  return low;
}

}  // namespace

std::int64_t largest_batch_within(const Case& spec, const Platform& platform, std::int64_t bytes) {
  const Candidates batches(spec);
  return batches[bisect(0, batches.up_to(ValueType::size().max), [&](std::int64_t index) {
    try {
      return count_work(build_graph(spec.with(Key::batch, batches[index])), platform).least_memory_bytes <=
             bytes;
    } catch (const ModelError&) {
      return false;
    }
  })];
}

FoundBatch search_batch(const Case& request, WorkerPool& workers, std::int64_t most,
                        const std::function<void(std::int64_t)>& on_trial) {
  const Candidates batches(request);
  FoundBatch found;
  // A second step can need more memory than the first, which may create the optimizer's state.
  const auto runs = [&](std::int64_t index, int steps) {
    if (on_trial) on_trial(batches[index]);
    const Graph graph = build_graph(request.with(Key::batch, batches[index]));
    workers.stop_idle_worker();
    try {
      const LoadOptions options =
          claim_memory(workers.platform(), count_work(graph, workers.platform()).least_memory_bytes);
      workers.with_worker(
          [&](Worker& worker) {
            worker.load(graph, options);
            for (int step = 0; step < steps; ++step) worker.run(1);
          },
          graph.settings.rank_count());
      return true;
    } catch (const CaseError& error) {
      found.limit = fmt::format("batch {} is {}: {}", batches[index], name_of(error.status), error.what());
      return false;
    }
  };
  if (!runs(1, 2)) return {batches[1]};
  most = std::min(most, largest_batch_within(request, workers.platform(),
                                             workers.platform().memory_bytes().value_or(INT64_MAX)));
  // Loading is far quicker than a step, and is all that a backend with a memory plan can fail at.
  const std::int64_t loads =
      bisect(1, batches.up_to(most), [&](std::int64_t index) { return runs(index, 0); });
  found.batch = batches[bisect(1, loads, [&](std::int64_t index) { return runs(index, 2); })];
  workers.stop_idle_worker();
  return found;
}

}  // namespace dnnsweep
