// Timed runs of a loaded model, driven by Google Benchmark.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "suite/workers/worker.hpp"

namespace dnnsweep {

/// One `run` request.
struct Timing {
  std::int64_t steps = 1;
  Seconds time{};  // by the worker's clock
  Sensors sensors = {};
  RoundTrip round_trip = {};

  Seconds step_time() const { return time / steps; }
  /// For choosing a number of steps: a worker that reports too little time cannot make this small.
  Seconds safe_step_time() const { return std::max(time, round_trip.time) / steps; }
};

/// The time per step of the fastest of these runs, which all have the same number of steps.
Seconds fastest_step(std::span<const Timing> runs);

Timing run_once(Worker& worker, std::int64_t steps, Portion portion = Portion::step);

/// A run that spans a suspension is repeated, a few times at most.
Timing run_unsuspended(Worker& worker, std::int64_t steps, Portion portion = Portion::step);

/// Increases the steps per run until one run lasts `long_enough`. Returns every run.
std::vector<Timing> search_steps(Worker& worker, Seconds long_enough);

std::vector<Timing> take_samples(Worker& worker, std::int64_t steps, int repeats);

}  // namespace dnnsweep
