// Running rounds on one platform, with the workers and the ceilings that its cases share.
#pragma once

#include <optional>
#include <vector>

#include "models/graph/work.hpp"
#include "suite/measure/ceilings.hpp"
#include "suite/measure/round.hpp"

namespace dnnsweep {

struct RoundOutcome {
  Seconds time{};  // without the start-up of a reusable worker, which serves several cases
  std::optional<CaseError> error = {};
};

struct Runner {
  WorkerPool workers;
  CeilingsCache ceilings = {};
  Seconds start_up{};  // the longest so far of a reusable worker

  const Platform& platform() const { return workers.platform(); }
  bool uses_card() const { return !platform().description.cpu; }

  /// Measures a case's next round and appends it to `rounds`, unless it ends with an error.
  RoundOutcome add_round(const Case& spec, const Graph& graph, const Work& work, const Method& method,
                         std::vector<Round>& rounds);
};

}  // namespace dnnsweep
