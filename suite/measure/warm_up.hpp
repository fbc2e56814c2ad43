// Warming up a loaded model, and choosing the number of steps in a sample.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "suite/measure/samples.hpp"
#include "suite/sweep/config.hpp"

namespace dnnsweep {

/// A step that takes longer needs no other warm-up than the fingerprint, and is sampled once per round.
inline constexpr Seconds long_step{1};

/// How a case is sampled. Its first round decides this, and the later rounds reuse it.
struct SamplePlan {
  std::int64_t steps_per_sample = 1;
  Seconds step_time{};

  bool has_long_steps() const { return step_time > long_step; }
  int samples_per_round(const Method& method) const { return has_long_steps() ? 1 : method.repeats; }
};

struct WarmUp {
  SamplePlan plan;
  std::vector<Timing> samples = {};  // not empty if the run that confirmed a long step is a valid sample
};

/// Warms up a model whose fingerprint has just been taken, and plans its samples unless an `earlier` round
/// has. Whatever times the worker reports, this does not take much more wall-clock time than the method
/// allows.
WarmUp warm_up(Worker& worker, const Method& method, Seconds fingerprint_step_time,
               const std::optional<SamplePlan>& earlier = {});

}  // namespace dnnsweep
