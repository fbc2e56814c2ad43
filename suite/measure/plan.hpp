// What a sweep would need and how long it would take, without running it.
#pragma once

#include "models/graph/work.hpp"
#include "suite/io/screen.hpp"
#include "suite/workers/platform.hpp"

namespace dnnsweep {

struct PlannedCase {
  Case spec;
  Work work = {};                                // on the platform that needs the most memory
  bool fits = true;                              // on every platform
  bool supported = true;                         // likewise
  bool times_out = false;                        // on some platform
  Seconds time{};                                // of all its rounds, on the platforms that can run it
  std::optional<std::int64_t> batch_bound = {};  // of a search, on the platform with the least memory
  std::optional<CaseError> error = {};           // why a worker could not count a model that it builds
};

struct SweepPlan {
  std::vector<PlannedCase> cases;
  std::string summary;  // a line for the sweep, and one for each platform

  std::string text(const Screen& screen) const;
  std::string csv() const;
};

/// Without `memory_bytes`, each platform has what is free on it now. A model that has a ModelSource is
/// counted by the first platform that can build it.
SweepPlan plan_sweep(const Config& config, std::span<const Platform> platforms,
                     std::optional<std::int64_t> memory_bytes);

}  // namespace dnnsweep
