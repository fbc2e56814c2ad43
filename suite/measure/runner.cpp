#include "suite/measure/runner.hpp"

#include <algorithm>
#include <utility>

namespace dnnsweep {

RoundOutcome Runner::add_round(const Case& spec, const Graph& graph, const Work& work, const Method& method,
                               std::vector<Round>& rounds) {
  using Clock = std::chrono::steady_clock;
  auto begin = Clock::now();
  try {
    const LoadOptions options = claim_memory(platform(), work.least_memory_bytes);
    workers.with_worker(
        [&](Worker& worker) {
          if (worker.description().reusable) {
            const auto requested = std::exchange(begin, Clock::now());
            start_up = std::max<Seconds>(start_up, begin - requested);
          }
          rounds.push_back(measure_round(worker, spec, graph, options, method, rounds));
        },
        graph.settings.rank_count());
  } catch (const CaseError& error) {
    return {Clock::now() - begin, error};
  }
  return {Clock::now() - begin};
}

}  // namespace dnnsweep
