#include "suite/measure/clock_check.hpp"

#include <algorithm>

namespace dnnsweep {
namespace {

constexpr double factor = 3;
constexpr std::int64_t max_steps = 1'000'000'000'000;

bool is_too_short(const Timing& run) { return run.time * factor < run.round_trip.time; }
bool is_too_long(const Timing& run) { return run.time > run.round_trip.time * factor; }

/// A slow connection or a busy machine also makes a request take longer than its steps, but that
/// overhead does not grow when the steps are doubled. So the steps are doubled until the request takes 50 ms,
/// and then 100 ms, longer than the fastest sample, and the reported time must still be too short.
bool stays_too_short(Worker& worker, const Timing& fastest) {
  if (fastest.round_trip.time > Seconds(1)) return is_too_short(run_unsuspended(worker, fastest.steps));
  Seconds wanted{0.05};
  for (std::int64_t steps = fastest.steps * 2; steps < max_steps; steps *= 2) {
    const Timing run = run_unsuspended(worker, steps);
    if (!is_too_short(run)) return false;
    const Seconds added = run.round_trip.time - fastest.round_trip.time;
    if (added < wanted) continue;
    if (run.time * factor >= added) return false;
    if (wanted > Seconds(0.05)) break;
    wanted *= 2;
  }
  return true;
}

}  // namespace

std::string check_clock(Worker& worker, std::span<const Timing> samples) {
  if (2 * std::ranges::count_if(samples, is_too_long) > std::ssize(samples)) {
    return "the worker reports far more time than passed on the suite's clock";
  }
  const auto round_trip = [](const Timing& sample) { return sample.round_trip.time; };
  if (std::ranges::all_of(samples, is_too_short) &&
      stays_too_short(worker, std::ranges::min(samples, {}, round_trip))) {
    return "the worker reports far less time than passed on the suite's clock: it may not wait for its "
           "device";
  }
  return {};
}

}  // namespace dnnsweep
