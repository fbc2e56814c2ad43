// Judging a worker by the golden cases.
#pragma once

#include <fmt/format.h>

#include "suite/verify/golden.hpp"
#include "tests/backends/cudnn/start_mock.hpp"

namespace dnnsweep::testing {

struct Verdict {
  Loaded loaded;
  std::vector<std::string> faults;
};

inline Verdict judge_on(Worker& worker, const Golden& golden, Precision precision) {
  const Graph graph = build_graph(in_precision(golden.spec, precision));
  const Loaded loaded = worker.load(graph);
  return {loaded,
          judge(golden, precision, count_work(graph), take_fingerprint(worker, graph.settings)).faults};
}

/// The first golden case whose id has this prefix.
inline const Golden& golden_like(std::string_view start) {
  for (const Golden& golden : golden_cases())
    if (golden.spec.id().starts_with(start)) return golden;
  throw std::invalid_argument(fmt::format("no golden case starts with {}", start));
}

}  // namespace dnnsweep::testing
