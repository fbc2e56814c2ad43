#include "suite/measure/serving.hpp"

#include <cmath>

#include "suite/workers/powercap.hpp"

namespace dnnsweep {

std::vector<double> time_single_steps(Worker& worker, const Method& method) {
  std::vector<double> times;
  if (method.latency <= Seconds{}) return times;
  for (Seconds total{};
       total * method.rounds < method.latency || std::ssize(times) * method.rounds < least_latency_steps;) {
    const Timing step = run_unsuspended(worker, 1);
    times.push_back(1000 * step.time.count());
    total += step.safe_step_time();
  }
  return times;
}

std::optional<double> measure_host_joules(Worker& worker, std::span<const Timing> samples) {
  constexpr Seconds least_time{1};
  const bool on_this_host = !worker.places() || worker.places()->hosts == 1;
  if (!worker.description().cpu || !on_this_host || !host_powercap().why_unavailable().empty())
    return std::nullopt;
  const auto steps_per_run =
      static_cast<std::int64_t>(std::ceil(1.1 * least_time / samples.back().safe_step_time()));
  std::int64_t steps = 0;
  bool suspended = false;
  const auto joules = host_powercap().joules_during([&] {
    for (Seconds total{}; total < least_time; steps += steps_per_run) {
      const RoundTrip trip = run_once(worker, steps_per_run).round_trip;
      total += trip.time;
      suspended |= trip.suspended;
    }
  });
  return joules && !suspended ? std::optional(*joules / static_cast<double>(steps)) : std::nullopt;
}

}  // namespace dnnsweep
