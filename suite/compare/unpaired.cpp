#include "suite/compare/unpaired.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "suite/compare/verdict.hpp"
#include "suite/results/statistics.hpp"

namespace dnnsweep {
namespace {

// Noisy neighbours only add time, so times are low quantiles. Unlike the minimum, these converge as rounds
// are added. Of up to six rounds, the 10th percentile is the fastest.
constexpr double round_quantile = 0.1;
constexpr double run_quantile = 0.25;
// The standard errors of those quantiles over that of a mean, for a few values from a normal distribution.
constexpr double round_quantile_error = 1.5;
constexpr double run_quantile_error = 1.2;

// The weights of the priors against what a case or a baseline shows itself, in degrees of freedom.
constexpr double round_prior_weight = 6;
constexpr double run_prior_weight = 3;
constexpr double drift_prior_weight = 2;
/// With fewer, the shift of a whole run cannot be told from those of its cases.
constexpr std::size_t cases_to_show_drift = 5;

double square(double value) { return value * value; }
double log_time(const Rounds& run) { return std::log(quantile(run.times, round_quantile)); }
/// A robust estimate of scale from n values has about half of their n - 1 degrees of freedom.
double degrees_of_freedom(double count) { return (count - 1) / 2; }

/// The weighted mean of two variances, as in a moderated t-test. It takes and gives standard deviations.
double moderate(double prior, double prior_weight, double own, double own_weight) {
  return std::sqrt(std::lerp(square(prior), square(own), own_weight / (own_weight + prior_weight)));
}

/// The same on a logarithmic scale, so that a disturbance of most of a case's few rounds moves it little.
double moderate_logarithm(double prior, double prior_weight, double own, double own_weight) {
  return prior * std::pow(own / prior, own_weight / (own_weight + prior_weight));
}

/// From the range between the 10th and the 30th percentile, or the second fastest round if that is slower.
std::optional<double> deviation_of_rounds(const RunTimes& runs) {
  constexpr double normal_range = 0.76;
  std::vector<double> deviations;
  for (Rounds run : runs) {
    if (run.times.size() < 2) continue;
    std::ranges::sort(run.times);
    deviations.push_back((std::log(std::max(quantile(run.times, 0.3), run.times[1])) - log_time(run)) /
                         normal_range);
  }
  return deviations.empty() ? std::nullopt : std::optional(median(deviations));
}

using Shifts = std::map<std::size_t, double>;  // by run

/// Shamos's estimator: the median distance between two runs. Only runs within a window are paired, so that
/// a long history takes linear time.
std::optional<double> deviation_of_runs(const RunTimes& runs, const Shifts& shifts) {
  constexpr double normal_distance = 0.954;
  constexpr std::size_t window = 16;
  std::vector<double> earlier, distances;
  for (const Rounds& run : runs) {
    const double time = log_time(run) - (shifts.contains(run.run) ? shifts.at(run.run) : 0);
    if (earlier.size() > window) earlier.erase(earlier.begin());
    for (const double other : earlier) distances.push_back(std::abs(time - other));
    earlier.push_back(time);
  }
  return distances.empty() ? std::nullopt : std::optional(median(distances) / normal_distance);
}

/// For each run, how far its median case lies from that case's time over all runs.
Shifts shifts_of_runs(std::span<const RunTimes> cases, std::span<const Estimate> estimates) {
  std::map<std::size_t, std::vector<double>> offsets;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    if (cases[i].size() < 2) continue;
    for (const Rounds& run : cases[i])
      offsets[run.run].push_back(log_time(run) - std::log(estimates[i].time));
  }
  Shifts shifts;
  for (const auto& [run, of_cases] : offsets) shifts[run] = median(of_cases);
  return shifts;
}

/// Three times the median absolute shift, which one bad run does not widen, moderated by the assumed drift.
std::optional<double> drift_of(const Shifts& shifts) {
  if (shifts.size() < 2) return std::nullopt;
  std::vector<double> sizes;
  sizes.reserve(shifts.size());
  for (const auto& [run, shift] : shifts) sizes.push_back(std::abs(shift));
  return std::expm1(moderate(std::log1p(assumed_drift), drift_prior_weight, 3 * median(sizes),
                             static_cast<double>(shifts.size())));
}

struct Pool {
  double deviation = least_deviation;  // the median case's
  double degrees_of_freedom = 0;
};

Pool pool(std::span<const Estimate> cases, std::optional<double> Estimate::* deviation,
          double Estimate::* count) {
  Pool pooled;
  std::vector<double> deviations;
  for (const Estimate& each : cases) {
    if (!(each.*deviation)) continue;
    deviations.push_back(*(each.*deviation));
    pooled.degrees_of_freedom += degrees_of_freedom(each.*count);
  }
  if (!deviations.empty()) pooled.deviation = std::max(median(deviations), least_deviation);
  return pooled;
}

/// Of `side.time`, in a comparison with `other`.
std::optional<double> variance(Estimate side, const Estimate& other) {
  if (side.run_deviation) return side.run_variance() * side.share_of_run_variance();
  if (!side.round_deviation) {
    return other.run_deviation && !other.round_deviation ? std::optional(other.run_variance()) : std::nullopt;
  }
  // The other side's runs show how one run varies, unless this one is far noisier than they were.
  if (other.run_deviation) return std::max(other.run_variance(), side.run_variance());
  // Wide rounds on one side are a disturbance. On both sides they belong to the case.
  const double shared = std::min(*side.own_deviation, other.own_deviation.value_or(0));
  side.round_deviation = std::max(*side.round_deviation, shared / 2);
  return side.sampling_variance();
}

}  // namespace

std::vector<double> all_times(const RunTimes& runs) {
  std::vector<double> times;
  for (const Rounds& run : runs) times.insert(times.end(), run.times.begin(), run.times.end());
  return times;
}

double Estimate::sampling_variance() const {
  return square(round_quantile_error * round_deviation.value_or(0)) / rounds;
}

double Estimate::run_variance() const {
  return std::max(square(run_deviation.value_or(0)), sampling_variance() / 4);
}

double Estimate::share_of_run_variance() const { return runs > 1 ? square(run_quantile_error) / runs : 1; }

double estimate_time(const RunTimes& runs) {
  std::vector<double> times(runs.size());
  std::ranges::transform(runs, times.begin(), log_time);
  return std::exp(quantile(times, run_quantile));
}

SideEstimate estimate_side(std::span<const RunTimes> cases) {
  SideEstimate side;
  std::vector<double> excesses;
  for (const RunTimes& runs : cases) {
    const std::vector<double> times = all_times(runs);
    const auto count = static_cast<double>(runs.size());
    side.cases.push_back({.time = estimate_time(runs),
                          .median_time = median(times),
                          .runs = count,
                          .rounds = static_cast<double>(times.size()) / count,
                          .own_deviation = deviation_of_rounds(runs)});
    std::vector<double> own;
    for (const Rounds& run : runs) own.push_back(std::log(median(run.times)) - log_time(run));
    excesses.push_back(median(own));
  }
  if (!cases.empty()) side.median_excess = std::expm1(median(excesses));

  Shifts shifts = shifts_of_runs(cases, side.cases);
  side.drift = drift_of(shifts);
  if (cases.size() < cases_to_show_drift) shifts.clear();
  for (std::size_t i = 0; i < cases.size(); ++i)
    side.cases[i].run_deviation = deviation_of_runs(cases[i], shifts);

  const Pool rounds = pool(side.cases, &Estimate::own_deviation, &Estimate::rounds);
  const Pool runs = pool(side.cases, &Estimate::run_deviation, &Estimate::runs);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    Estimate& each = side.cases[i];
    if (each.own_deviation) {
      each.round_deviation = moderate_logarithm(rounds.deviation, round_prior_weight,
                                                std::max(*each.own_deviation, rounds.deviation),
                                                degrees_of_freedom(each.rounds));
    }
    // A case whose runs disagree gets its own variance, averaged with the pooled one.
    if (each.run_deviation) {
      each.run_deviation =
          moderate(runs.deviation, run_prior_weight, std::max(*each.run_deviation, runs.deviation),
                   degrees_of_freedom(each.runs));
      const double excess = std::max(excesses[i], std::log1p(side.median_excess));
      each.persistent_variance =
          std::max(0.0, square(*each.run_deviation) - 3 * square(excess) / each.rounds);
    }
  }
  side.degrees_of_freedom = std::max(rounds.degrees_of_freedom, runs.degrees_of_freedom);
  return side;
}

std::optional<double> standard_error(const Estimate& baseline, const Estimate& candidate) {
  const auto first = variance(baseline, candidate), second = variance(candidate, baseline);
  return first && second ? std::optional(std::sqrt(*first + *second)) : std::nullopt;
}

double spread_of(const RunTimes& runs) {
  const std::vector<double> times = all_times(runs);
  return std::log(quantile(times, 0.75) / quantile(times, round_quantile));
}

}  // namespace dnnsweep
