#include "suite/compare/changes.hpp"

#include <algorithm>
#include <cmath>

#include "suite/compare/baseline_build.hpp"
#include "suite/compare/provenance.hpp"
#include "suite/compare/trimmed_mean.hpp"
#include "suite/results/statistics.hpp"

namespace dnnsweep {
namespace {

/// The three pairs of rounds of one pass agree by chance too often to clear a case.
constexpr std::size_t least_paired_rounds = 6;

bool shares_run(const Pair* pair) {
  const Row& baseline = *pair->baseline.back().row;
  return pair->baseline.size() == 1 && !baseline.run_id.empty() && baseline.run_id == pair->row().run_id;
}

std::vector<double> slowdowns(const SideEstimate& baseline, const SideEstimate& candidate,
                              double Estimate::* time) {
  std::vector<double> found(baseline.cases.size());
  std::ranges::transform(
      baseline.cases, candidate.cases, found.begin(),
      [&](const Estimate& from, const Estimate& to) { return std::log(to.*time / from.*time); });
  return found;
}

/// Whether more rounds may prove a re-measured case slower. They cannot narrow the interval below
/// `least_margin`.
bool stays_possible(const Effect& effect, double least_margin, double threshold) {
  return effect.net_slowdown() + effect.standard_error.value_or(0) >
         std::max(std::log1p(threshold), least_margin);
}

Samples samples_of(const Pair& pair) {
  const auto [baseline, candidate] = times_of(pair);
  return {all_times(baseline), candidate.back().times};
}

/// How many times as much as its reference cases a noisy neighbour slows a case, by the baseline's rounds.
double sensitivity_of(const Pair& pair) {
  constexpr double prior_spread = 0.2;  // narrow rounds show little of it, and give about 1
  double spread = 0;
  for (const Pair& reference : pair.references)
    spread += spread_of(times_of(reference).first) / static_cast<double>(pair.references.size());
  return (spread_of(times_of(pair).first) + prior_spread) / (spread + prior_spread);
}

/// `fixed_error` is a part of the standard error that more rounds do not reduce.
void set_effect(Change& change, Effect effect, double fixed_error, double threshold) {
  if (effect.standard_error) effect.standard_error = std::hypot(*effect.standard_error, fixed_error);
  change.effect = effect;
  change.possible_regression |= stays_possible(effect, effect.critical_value * fixed_error, threshold);
}

/// Against the baseline's rows. The reference cases give the drift, where there are any.
Change remeasured_change(Change change, const Pair& pair, const Estimate& baseline, double baseline_drift,
                         double threshold, std::size_t cases) {
  const Samples samples = samples_of(pair);
  std::vector<Samples> references(pair.references.size());
  std::ranges::transform(pair.references, references.begin(), samples_of);
  const double sensitivity = sensitivity_of(pair);
  const double between_runs =
      std::sqrt(baseline.persistent_variance * (1 + baseline.share_of_run_variance()));

  Effect effect = two_sample_effect(samples, references, sensitivity, cases);
  if (references.empty()) {
    effect.drift = change.effect.drift;
  } else {
    change.reference_slowdown = std::expm1(effect.drift / sensitivity);
  }
  set_effect(change, effect, between_runs, threshold);
  if (!effect.standard_error || !may_slow_all_cases(*last_timed(pair.baseline), pair.row())) return change;

  // Another library or instruction set slows the reference cases too, so the case is also judged without
  // them.
  Change alone = change;
  set_effect(alone, two_sample_effect(samples, {}, 1, cases),
             std::hypot(between_runs, std::log1p(baseline_drift) / effect.critical_value), threshold);
  if (verdict_of(alone.effect, threshold) != Verdict::slower) alone.effect = change.effect;
  return alone;
}

Change paired_change(Change change, const RunRows& baseline, const Pair& pair, double threshold,
                     std::size_t cases) {
  const auto [from, to] = times_of({.baseline = baseline, .candidate = pair.candidate});
  change.effect = paired_effect({from.back().times, to.back().times}, cases);
  change.paired = true;
  change.possible_regression =
      to.back().times.size() < least_paired_rounds || stays_possible(change.effect, 0, threshold);
  return change;
}

/// The baseline's build decides, unless the case's whole interval against the baseline's rows is beyond the
/// threshold while its reference cases are unchanged. A noisy neighbour cannot cause that, even if both
/// builds are slow.
Change with_baseline_build(const Change& unpaired, const Pair& pair, double threshold, std::size_t cases) {
  Change paired = paired_change(unpaired, pair.baseline_build, pair, threshold, cases);
  const bool quiet = unpaired.reference_slowdown && unpaired.reference_slowdown <= busy_slowdown;
  if (!quiet || verdict_of(paired.effect, threshold) == Verdict::slower) return paired;
  const auto interval = interval_of(unpaired.effect);
  if (interval && interval->high * (1 + threshold) < 1) return unpaired;
  paired.possible_regression |= unpaired.possible_regression;
  return paired;
}

/// Whether a case is worth re-measuring. `median_lag` is its median round's slowdown less the median case's.
bool looks_slower(const Effect& effect, double median_lag, const Pair& pair, double threshold) {
  const double limit = std::log1p(threshold);
  if (verdict_of(effect, threshold) == Verdict::slower) return true;
  // One fast round must not hide that the others are slower, nor a fast night that one case lags behind.
  if ((effect.slowdown > 0 && median_lag > limit) || effect.net_slowdown() > 2 * limit) return true;
  const bool drift_excuses =
      pair.baseline_build.empty() && !may_slow_all_cases(*last_timed(pair.baseline), pair.row());
  return effect.slowdown > limit && (effect.net_slowdown() > limit || !drift_excuses);
}

}  // namespace

Changes find_changes(std::span<const Pair* const> pairs, double threshold, std::optional<double> drift,
                     const EstimateBaseline& estimate_baseline) {
  const std::size_t count = pairs.size();
  std::vector<RunTimes> baseline_times(count), candidate_times(count);
  for (std::size_t i = 0; i < count; ++i)
    std::tie(baseline_times[i], candidate_times[i]) = times_of(*pairs[i]);
  const SideEstimate baseline = estimate_baseline ? estimate_baseline(pairs) : estimate_side(baseline_times);
  const SideEstimate candidate = estimate_side(candidate_times);
  const std::vector<double> of_times = slowdowns(baseline, candidate, &Estimate::time);
  const std::vector<double> of_medians = slowdowns(baseline, candidate, &Estimate::median_time);

  Changes changes{.interleaved = std::ranges::all_of(pairs, shares_run), .median_slowdown = median(of_times)};
  if (changes.interleaved && !drift) drift = 0;
  // A machine whose speed varies between rounds may stay slow for a whole run.
  changes.baseline_drift =
      drift.value_or(std::max(baseline.drift.value_or(assumed_drift), baseline.median_excess));
  changes.drift = drift.value_or(std::max(changes.baseline_drift, candidate.median_excess));
  const double common =
      std::clamp(changes.median_slowdown, -std::log1p(changes.drift), std::log1p(changes.drift));
  const double common_of_medians = median(of_medians);
  const double critical = critical_value(baseline.degrees_of_freedom + candidate.degrees_of_freedom, count);

  for (std::size_t i = 0; i < count; ++i) {
    const Pair& pair = *pairs[i];
    const Estimate &from = baseline.cases[i], &to = candidate.cases[i];
    Change change{{of_times[i], common, standard_error(from, to), critical}, from.time, to.time};
    if (pair.baseline.back().remeasured) {
      change = paired_change(change, pair.baseline, pair, threshold, count);
    } else if (pair.remeasured()) {
      change = remeasured_change(change, pair, from, drift.value_or(baseline.drift.value_or(changes.drift)),
                                 threshold, count);
      if (has_usable_baseline_build(pair)) change = with_baseline_build(change, pair, threshold, count);
    } else {
      change.possible_regression =
          looks_slower(change.effect, of_medians[i] - common_of_medians, pair, threshold);
    }
    changes.cases.push_back(change);
  }
  return changes;
}

}  // namespace dnnsweep
