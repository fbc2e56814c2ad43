#include "suite/measure/round.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace dnnsweep {
namespace {

std::int64_t steps_to_fill(Seconds time, Seconds step_time) {
  constexpr double rounding_error = 1e-6;
  return static_cast<std::int64_t>(std::clamp(std::ceil(time / step_time - rounding_error), 1.0, 1e9));
}

/// Adds to `runs` until they have lasted `warmup`.
void warm_up(Worker& worker, Seconds warmup, Seconds step_time, std::vector<Timing>& runs) {
  Seconds left = warmup;
  for (const Timing& run : runs) left -= run.time;
  while (left > std::chrono::microseconds(1)) {
    const std::int64_t steps = steps_to_fill(left, runs.empty() ? step_time : runs.back().step_time());
    runs.push_back({steps, Seconds(worker.run(steps).seconds)});
    left -= runs.back().time;
  }
}

/// The search counts towards the warm-up. Its fastest run decides, as a disturbance only ever adds time.
std::int64_t warm_up_and_find_steps(Worker& worker, const Method& method) {
  std::vector<Timing> runs = search_steps(worker, method.sample_time);
  warm_up(worker, method.warmup, runs.back().step_time(), runs);
  return steps_to_fill(method.sample_time, std::ranges::min(runs, {}, &Timing::step_time).step_time());
}

void sample_first_round(Worker& worker, const Method& method, Round& round) {
  if (round.fingerprint.step_time > long_step) {
    // The very first steps may have been slow for another reason, such as compilation, so this one decides.
    round.samples = take_samples(worker, 1, 1);
    const Seconds step_time = round.samples.front().step_time();
    round.pace = {steps_to_fill(method.sample_time, step_time), step_time > long_step};
    if (round.pace.long_steps) {
      if (round.pace.steps_per_sample > 1)
        round.samples = take_samples(worker, round.pace.steps_per_sample, 1);
      return;
    }
  }
  round.pace = {warm_up_and_find_steps(worker, method), false};
  round.samples = take_samples(worker, round.pace.steps_per_sample, method.repeats);
}

void sample_later_round(Worker& worker, const Method& method, Round& round) {
  std::vector<Timing> runs;
  if (!round.pace.long_steps) warm_up(worker, method.warmup, round.fingerprint.step_time, runs);
  round.samples =
      take_samples(worker, round.pace.steps_per_sample, round.pace.long_steps ? 1 : method.repeats);
}

}  // namespace

bool Fingerprint::finite() const {
  return std::isfinite(loss) && std::isfinite(grad_norm.value_or(0)) && std::isfinite(loss_after.value_or(0));
}

Fingerprint take_fingerprint(Worker& worker, const Settings& settings) {
  Fingerprint fingerprint;
  const Reading norm = settings.training() ? worker.gradient_norm() : Reading{};
  fingerprint.step_time = Seconds(worker.run(1).seconds);
  const Reading loss = worker.loss();
  fingerprint.loss = loss.value;
  fingerprint.checksum = (settings.training() ? norm : loss).checksum;
  if (settings.training()) {
    fingerprint.grad_norm = norm.value;
    fingerprint.step_time = Seconds(worker.run(2).seconds / 2);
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
  round.overflowed_later = graph.settings.training() && !std::isfinite(worker.loss().value);
  return round;
}

}  // namespace dnnsweep
