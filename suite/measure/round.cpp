#include "suite/measure/round.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "suite/measure/clock_check.hpp"
#include "suite/measure/serving.hpp"
#include "suite/results/same_work.hpp"

namespace dnnsweep {
namespace {

void require_same_weights(Worker& worker, std::int64_t ranks) {
  const std::vector<std::string> digests = worker.weights_digests();
  if (std::ssize(digests) != ranks)
    throw CaseError(Status::failed, fmt::format("the worker has {} ranks, not {}", digests.size(), ranks));
  const auto other =
      std::ranges::find_if(digests, [&](const std::string& each) { return each != digests[0]; });
  if (other == digests.end()) return;
  throw CaseError(Status::failed,
                  fmt::format("the weights of ranks 0 and {} differ after step 3", other - digests.begin()));
}

void require_same_result(const Case& spec, std::span<const Round> earlier, const Fingerprint& now) {
  const WorkCheck check =
      check_work(fingerprint_row(spec, earlier.front().fingerprint), fingerprint_row(spec, now), "round 1");
  if (!check.mismatch) return;
  throw CaseError(Status::failed, fmt::format("the rounds computed different results: round {} has {}",
                                              earlier.size() + 1, fmt::join(check.notes, "; ")));
}

/// In this order, as leaving out the reductions makes the ranks' weights differ, and repeating them alone
/// ruins the gradients.
std::vector<Portion> portions_of(const Settings& settings) {
  std::vector<Portion> portions;
  if (settings.feed != Feed::device) portions = {Portion::without_feed, Portion::feed};
  if (settings.data_parallel())
    portions.insert(portions.end(), {Portion::without_reductions, Portion::reductions});
  return portions;
}

/// The first run is not kept, as a worker may compile or capture the portion in it.
std::vector<Timing> sample_portion(Worker& worker, Portion portion, const SamplePlan& plan,
                                   const Method& method) {
  run_once(worker, 1, portion);
  std::vector<Timing> samples(plan.samples_per_round(method));
  for (Timing& sample : samples) sample = run_unsuspended(worker, plan.steps_per_sample, portion);
  return samples;
}

}  // namespace

bool Fingerprint::finite() const {
  return std::isfinite(loss) && std::isfinite(grad_norm.value_or(0)) &&
         std::isfinite(loss_after.value_or(0)) &&
         std::ranges::all_of(checksum, [](double number) { return std::isfinite(number); });
}

void record_fingerprint(Row& row, const Fingerprint& fingerprint) {
  const auto if_finite = [](std::optional<double> value) {
    return value && std::isfinite(*value) ? value : std::nullopt;
  };
  row.loss = if_finite(fingerprint.loss);
  row.grad_norm = if_finite(fingerprint.grad_norm);
  row.loss_after = if_finite(fingerprint.loss_after);
  if (fingerprint.finite()) row.checksum = fingerprint.checksum;
}

Row fingerprint_row(const Case& spec, const Fingerprint& fingerprint) {
  Row row;
  row.spec = spec;
  record_fingerprint(row, fingerprint);
  return row;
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
  if (settings.data_parallel() && fingerprint.finite()) require_same_weights(worker, settings.ranks);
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

Round measure_round(Worker& worker, const Case& spec, const Graph& graph, LoadOptions options,
                    const Method& method, std::span<const Round> earlier) {
  std::optional<SamplePlan> earlier_plan;
  if (!earlier.empty()) {
    options.choices = earlier.front().loaded.choices;
    earlier_plan = earlier.front().plan;
  }
  Round round{.loaded = worker.load(graph, options), .places = worker.places()};
  round.fingerprint = take_fingerprint(worker, graph.settings);
  if (!round.fingerprint.finite()) return round;
  if (!earlier.empty()) require_same_result(spec, earlier, round.fingerprint);
  auto [plan, samples] = warm_up(worker, method, round.fingerprint.step_time, earlier_plan);
  if (samples.empty()) samples = take_samples(worker, plan.steps_per_sample, plan.samples_per_round(method));
  round.plan = plan;
  round.samples = std::move(samples);
  check_clock(worker, round.samples);
  round.single_steps_ms = time_single_steps(worker, method);
  if (earlier.empty()) round.host_joules_per_step = measure_host_joules(worker, round.samples);
  round.overflowed_later = graph.settings.training() && !std::isfinite(worker.loss().value);
  for (const Portion portion : portions_of(graph.settings))
    round.portions[portion] = sample_portion(worker, portion, plan, method);
  return round;
}

}  // namespace dnnsweep
