#include "suite/measure/round.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "suite/measure/clock_check.hpp"

namespace dnnsweep {
namespace {

std::int64_t steps_to_fill(Seconds time, Seconds step_time) {
  constexpr double rounding_error = 1e-6;
  return static_cast<std::int64_t>(std::clamp(std::ceil(time / step_time - rounding_error), 1.0, 1e9));
}

/// The fastest run decides, as a disturbance only ever adds time.
Seconds best_step_time(std::span<const Timing> runs) {
  return std::ranges::min(runs, {}, &Timing::safe_step_time).safe_step_time();
}

/// Adds to `runs` until they have lasted `warmup` by the worker's clock or by the suite's.
void warm_up(Worker& worker, Seconds warmup, Seconds step_time, std::vector<Timing>& runs) {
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

Pace pace_of(Seconds step_time, const Method& method) {
  return {steps_to_fill(method.sample_time, step_time), step_time > long_step, step_time};
}

void sample_first_round(Worker& worker, const Method& method, Round& round) {
  if (round.fingerprint.step_time > long_step) {
    // The very first steps may have been slow for another reason, such as compilation, so this one decides.
    round.samples = take_samples(worker, 1, 1);
    round.pace = pace_of(best_step_time(round.samples), method);
    if (round.pace.long_steps) {
      if (round.pace.steps_per_sample > 1)
        round.samples = take_samples(worker, round.pace.steps_per_sample, 1);
      return;
    }
  }
  round.pace = warm_up_and_find_pace(worker, method);
  round.samples =
      take_samples(worker, round.pace.steps_per_sample, round.pace.long_steps ? 1 : method.repeats);
}

void sample_later_round(Worker& worker, const Method& method, Round& round) {
  std::vector<Timing> runs;
  if (!round.pace.long_steps) warm_up(worker, method.warmup, round.pace.step_time, runs);
  round.samples =
      take_samples(worker, round.pace.steps_per_sample, round.pace.long_steps ? 1 : method.repeats);
}

}  // namespace

Pace warm_up_and_find_pace(Worker& worker, const Method& method) {
  std::vector<Timing> runs = search_steps(worker, method.sample_time);  // it counts towards the warm-up
  warm_up(worker, method.warmup, best_step_time(runs), runs);
  return pace_of(best_step_time(runs), method);
}

bool Fingerprint::finite() const {
  return std::isfinite(loss) && std::isfinite(grad_norm.value_or(0)) &&
         std::isfinite(loss_after.value_or(0)) &&
         std::ranges::all_of(checksum, [](double number) { return std::isfinite(number); });
}

Fingerprint take_fingerprint(Worker& worker, const Settings& settings) {
  Fingerprint fingerprint;
  const Reading norm = settings.training() ? worker.gradient_norm() : Reading{};
  fingerprint.step_time = run_once(worker, 1).safe_step_time();
  const Reading loss = worker.loss();
  fingerprint.loss = loss.value;
  fingerprint.checksum = (settings.training() ? norm : loss).checksum;
  if (settings.training()) {
    fingerprint.grad_norm = norm.value;
    fingerprint.step_time = run_once(worker, 2).safe_step_time();
    fingerprint.loss_after = worker.loss().value;
  }
  return fingerprint;
}

LoadOptions claim_memory(const Platform& platform, std::int64_t least_bytes) {
  if (platform.fault) throw CaseError(*platform.fault);
  const auto room = platform.memory_bytes();
  if (room && least_bytes > *room) {
    throw CaseError(Status::out_of_memory, fmt::format("needs at least {}, and {} is available",
                                                       format_bytes(static_cast<double>(least_bytes)),
                                                       format_bytes(static_cast<double>(*room))));
  }
  return {.host_memory_bytes = platform.description.cpu ? room : std::nullopt};
}

Round measure_round(Worker& worker, const Graph& graph, const LoadOptions& options, const Method& method,
                    std::optional<Pace> pace) {
  Round round{.loaded = worker.load(graph, options), .pace = pace.value_or(Pace{})};
  round.fingerprint = take_fingerprint(worker, graph.settings);
  if (!round.fingerprint.finite()) return round;
  (pace ? sample_later_round : sample_first_round)(worker, method, round);
  if (round.pace.clock_note.empty()) round.pace.clock_note = check_clock(worker, round.samples);
  round.overflowed_later = graph.settings.training() && !std::isfinite(worker.loss().value);
  return round;
}

}  // namespace dnnsweep
