#include "suite/measure/warm_up.hpp"

#include <algorithm>
#include <cmath>
#include <span>

namespace dnnsweep {
namespace {

std::int64_t steps_to_fill(Seconds time, Seconds step_time) {
  constexpr double rounding_error = 1e-6;
  return static_cast<std::int64_t>(std::clamp(std::ceil(time / step_time - rounding_error), 1.0, 1e9));
}

/// The fastest run decides, as interference only ever adds time.
Seconds best_step_time(std::span<const Timing> runs) {
  return std::ranges::min(runs, {}, &Timing::safe_step_time).safe_step_time();
}

/// Adds to `runs` until they have lasted `warmup` by the worker's clock or by the suite's.
void run_for(Worker& worker, Seconds warmup, Seconds step_time, std::vector<Timing>& runs) {
  Seconds reported{}, passed{};
  const auto count = [&](const Timing& run) {
    reported += run.time;
    passed += run.round_trip.time;
    step_time = std::min(step_time, run.safe_step_time());
  };
  std::ranges::for_each(runs, count);
  while (warmup - std::max(reported, passed) > std::chrono::microseconds(1)) {
    const std::int64_t steps = steps_to_fill(warmup - std::max(reported, passed), step_time);
    count(runs.emplace_back(run_unsuspended(worker, steps)));
  }
}

SamplePlan plan_from(std::span<const Timing> runs, const Method& method) {
  const Seconds step_time = best_step_time(runs);
  return {steps_to_fill(method.sample_time, step_time), step_time};
}

}  // namespace

WarmUp warm_up(Worker& worker, const Method& method, Seconds fingerprint_step_time,
               const std::optional<SamplePlan>& earlier) {
  std::vector<Timing> runs;
  if (earlier) {
    if (!earlier->has_long_steps()) run_for(worker, method.warmup, earlier->step_time, runs);
    return {*earlier};
  }
  if (fingerprint_step_time > long_step) {
    // The first steps may have been slow for another reason, such as compilation, so one more step decides.
    runs = take_samples(worker, 1, 1);
    const SamplePlan plan = plan_from(runs, method);
    if (plan.has_long_steps()) return {plan, plan.steps_per_sample == 1 ? runs : std::vector<Timing>()};
  }
  runs = search_steps(worker, method.sample_time);  // the search counts towards the warm-up
  run_for(worker, method.warmup, best_step_time(runs), runs);
  return {plan_from(runs, method)};
}

}  // namespace dnnsweep
