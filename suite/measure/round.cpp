#include "suite/measure/round.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "suite/measure/clock_check.hpp"

namespace dnnsweep {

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
  const auto available = platform.memory_bytes();
  if (available && least_bytes > *available) {
    throw CaseError(Status::out_of_memory, fmt::format("needs at least {}, and {} is available",
                                                       format_bytes(static_cast<double>(least_bytes)),
                                                       format_bytes(static_cast<double>(*available))));
  }
  return {.host_memory_bytes = platform.description.cpu ? available : std::nullopt};
}

Round measure_round(Worker& worker, const Graph& graph, LoadOptions options, const Method& method,
                    std::span<const Round> earlier) {
  std::optional<SamplePlan> earlier_plan;
  if (!earlier.empty()) {
    options.choices = earlier.front().loaded.choices;
    earlier_plan = earlier.front().plan;
  }
  Round round{.loaded = worker.load(graph, options)};
  round.fingerprint = take_fingerprint(worker, graph.settings);
  if (!round.fingerprint.finite()) return round;
  auto [plan, samples] = warm_up(worker, method, round.fingerprint.step_time, earlier_plan);
  if (samples.empty()) samples = take_samples(worker, plan.steps_per_sample, plan.samples_per_round(method));
  round.plan = plan;
  round.samples = std::move(samples);
  if (!earlier.empty()) round.clock_note = earlier.back().clock_note;
  if (round.clock_note.empty()) round.clock_note = check_clock(worker, round.samples);
  round.overflowed_later = graph.settings.training() && !std::isfinite(worker.loss().value);
  return round;
}

}  // namespace dnnsweep
