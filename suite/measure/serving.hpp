// What a round measures after its samples: the latency of single steps, and a CPU's energy.
#pragma once

#include "suite/measure/samples.hpp"
#include "suite/sweep/config.hpp"

namespace dnnsweep {

/// Over all rounds, so that the 99th percentile is a step of its own.
inline constexpr int least_latency_steps = 100;

/// The milliseconds of each step in one round's share of `method.latency`. None if that is 0.
std::vector<double> time_single_steps(Worker& worker, const Method& method);

/// The host's energy for one step, from a further run of at least a second. Nothing if its counters cannot be
/// read, or do not cover the worker.
std::optional<double> measure_host_joules(Worker& worker, std::span<const Timing> samples);

}  // namespace dnnsweep
