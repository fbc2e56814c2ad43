#include "suite/compare/statistic.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <map>

namespace dnnsweep {
namespace {

constexpr double fast_end_of_runs = 0.25;
constexpr double false_alarm_rate = 0.05;

// How much the noise of all cases counts against a case's own, in degrees of freedom.
constexpr double round_pool_weight = 6;
constexpr double run_pool_weight = 3;
/// With fewer, the movement of a whole run cannot be told from that of its cases.
constexpr std::size_t cases_to_show_drift = 5;

double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }
double level_of(const Rounds& run) { return std::log(quantile(run.times, fast_end_of_rounds)); }

std::vector<double> all_times(const Evidence& runs) {
  std::vector<double> times;
  for (const Rounds& run : runs) times.insert(times.end(), run.times.begin(), run.times.end());
  return times;
}

/// The logarithm of the time that has `faster` rounds before it.
double ranked(Rounds run, std::ptrdiff_t faster) {
  const auto place = run.times.begin() + std::min(faster, std::ssize(run.times) - 1);
  std::ranges::nth_element(run.times, place);
  return std::log(*place);
}

/// From the level to the 30th percentile, which in a normal distribution is 0.76 deviations.
std::optional<double> noise_of_rounds(const Evidence& runs) {
  std::vector<double> noises;
  for (const Rounds& run : runs) {
    if (run.times.size() < 2) continue;
    noises.push_back((std::max(std::log(quantile(run.times, 0.3)), ranked(run, 1)) - level_of(run)) / 0.76);
  }
  return noises.empty() ? std::nullopt : std::optional(median(noises));
}

/// From the median distance between two runs, which in a normal distribution is 0.954 deviations.
std::optional<double> noise_of_runs(const Evidence& runs, const std::map<std::size_t, double>& shifts) {
  constexpr std::size_t partners = 16;  // of each run, so that a long history takes linear time
  std::vector<double> levels;
  std::vector<double> distances;
  for (const Rounds& run : runs) {
    const double level = level_of(run) - (shifts.contains(run.run) ? shifts.at(run.run) : 0);
    if (levels.size() > partners) levels.erase(levels.begin());
    for (const double other : levels) distances.push_back(std::abs(level - other));
    levels.push_back(level);
  }
  return distances.empty() ? std::nullopt : std::optional(median(distances) / 0.954);
}

/// One case's few rounds are often all in a burst, so wide ones move its noise little: a geometric mean.
double blend_rounds(double typical, double own, double freedom) {
  return typical * std::pow(own / typical, freedom / (freedom + round_pool_weight));
}

/// A case whose runs disagree is restless by nature: a mean of the variances.
double blend_runs(double typical, double own, double freedom) {
  return std::sqrt(std::lerp(typical * typical, own * own, freedom / (freedom + run_pool_weight)));
}

/// Moves each case's noise towards the typical one, and never below it. Returns the degrees of freedom.
double pool(std::vector<Level>& levels, std::optional<double> Level::* noise, double Level::* count,
            double (*blend)(double typical, double own, double freedom)) {
  std::vector<double> noises;
  double freedom = 0;
  for (const Level& level : levels) {
    if (!(level.*noise)) continue;
    noises.push_back(*(level.*noise));
    freedom += freedom_of(level.*count);
  }
  if (noises.empty()) return 0;
  const double typical = std::max(median(noises), least_noise);
  for (Level& level : levels) {
    if (level.*noise)
      level.*noise = blend(typical, std::max(*(level.*noise), typical), freedom_of(level.*count));
  }
  return freedom;
}

/// For each run, how far its median case lies from that case's level over all runs.
std::map<std::size_t, double> run_shifts(std::span<const Evidence> cases, const std::vector<Level>& levels) {
  std::map<std::size_t, std::vector<double>> offsets;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    if (cases[i].size() < 2) continue;
    for (const Rounds& run : cases[i]) offsets[run.run].push_back(level_of(run) - std::log(levels[i].time));
  }
  std::map<std::size_t, double> shifts;
  for (const auto& [run, of_cases] : offsets) shifts[run] = median(of_cases);
  return shifts;
}

/// Three times the median shift: about 2.5 deviations, which one bad night does not widen. The assumed drift
/// counts as two runs, since a few may agree by luck.
std::optional<double> drift_of(const std::map<std::size_t, double>& shifts) {
  if (shifts.size() < 2) return std::nullopt;
  std::vector<double> sizes;
  sizes.reserve(shifts.size());
  for (const auto& [run, shift] : shifts) sizes.push_back(std::abs(shift));
  const double assumed_share = 2 / (static_cast<double>(shifts.size()) + 2);
  const double seen = 3 * median(sizes);
  return std::expm1(std::sqrt(std::lerp(seen * seen, std::pow(std::log1p(assumed_drift), 2), assumed_share)));
}

/// Of `side`'s level, in a comparison with `other`.
std::optional<double> standard_error(const Level& side, const Level& other) {
  if (side.run_noise) return error_of_runs(run_error(side), side.runs);
  if (!side.round_noise) return other.round_noise ? std::nullopt : other.run_noise;
  const double of_rounds = error_of_rounds(*side.round_noise, side.rounds);
  // The baseline's runs show how far one run strays, unless this one is far noisier than they were.
  if (other.run_noise) return std::max(run_error(other), of_rounds / 2);
  // Wide rounds on one side are a burst. On both sides they are the case's nature, whatever the pool says.
  const double shared = std::min(*side.own_round_noise, other.own_round_noise.value_or(0));
  return std::max(of_rounds, error_of_rounds(shared / 2, side.rounds));
}

/// The runs of a baseline differ partly because their rounds do. In a normal distribution, the median lies
/// 1.28 deviations above the fast end. A few runs often differ a little more by luck, so only what is beyond
/// twice that variance counts.
double lasting_noise_of(const Level& level, double typical_unrest) {
  if (!level.run_noise) return 0;
  const double of_rounds = error_of_rounds(std::max(level.unrest, typical_unrest) / 1.28, level.rounds);
  return std::sqrt(std::max(0.0, *level.run_noise * *level.run_noise - 2 * of_rounds * of_rounds));
}

/// `slowdown`, `drifted` and `threshold` are logarithms of ratios of time.
Change judge(double slowdown, double drifted, std::optional<double> error, double ratio, double threshold) {
  const double own = slowdown - drifted;
  Change change{.speedup = std::exp(-slowdown), .suspect = std::min(slowdown, own) > threshold};
  if (slowdown == 0) change.verdict = Verdict::same;  // one measurement on both sides
  if (!error) return change;

  change.interval = interval_of(slowdown, own, ratio * *error, drifted);
  if (slowdown > threshold && change.interval->high < 1) change.verdict = Verdict::slower;
  if (slowdown < -threshold && change.interval->low > 1) change.verdict = Verdict::faster;
  if (std::abs(slowdown) <= threshold && *error <= 2 * threshold) change.verdict = Verdict::same;
  change.suspect |= change.verdict == Verdict::slower;
  return change;
}

std::vector<double> slowdowns_of(const Estimate& base, const Estimate& fresh, double Level::* time) {
  std::vector<double> slowdowns(base.levels.size());
  std::ranges::transform(base.levels, fresh.levels, slowdowns.begin(),
                         [&](const Level& from, const Level& to) { return std::log(to.*time / from.*time); });
  return slowdowns;
}

Level level_of(const Evidence& runs) {
  Level level{.runs = static_cast<double>(runs.size())};
  std::vector<double> of_runs, unrests;
  for (const Rounds& run : runs) {
    of_runs.push_back(level_of(run));
    unrests.push_back(std::log(median(run.times)) - of_runs.back());
  }
  const std::vector<double> times = all_times(runs);
  level.time = std::exp(quantile(of_runs, fast_end_of_runs));
  level.rounds = static_cast<double>(times.size()) / level.runs;
  level.unrest = median(unrests);
  level.median_time = median(times);
  level.round_noise = level.own_round_noise = noise_of_rounds(runs);
  return level;
}

}  // namespace

Estimate estimate(std::span<const Evidence> cases) {
  Estimate side;
  std::vector<double> unrests;
  for (const Evidence& runs : cases) unrests.push_back(side.levels.emplace_back(level_of(runs)).unrest);
  if (!unrests.empty()) side.unrest = std::expm1(median(unrests));
  auto shifts = run_shifts(cases, side.levels);
  side.drift = drift_of(shifts);
  if (cases.size() < cases_to_show_drift) shifts.clear();
  for (std::size_t i = 0; i < cases.size(); ++i) side.levels[i].run_noise = noise_of_runs(cases[i], shifts);
  side.freedom = std::max(pool(side.levels, &Level::round_noise, &Level::rounds, blend_rounds),
                          pool(side.levels, &Level::run_noise, &Level::runs, blend_runs));
  for (Level& level : side.levels) level.lasting_noise = lasting_noise_of(level, std::log1p(side.unrest));
  return side;
}

double spread_of(const Evidence& runs) {
  const std::vector<double> times = all_times(runs);
  return std::log(quantile(times, 0.75) / quantile(times, fast_end_of_rounds));
}

Changes find_changes(const Estimate& base, const Estimate& fresh, double threshold, double drift) {
  if (base.levels.empty()) return {};
  const std::vector<double> slowdowns = slowdowns_of(base, fresh, &Level::time);
  const std::vector<double> of_medians = slowdowns_of(base, fresh, &Level::median_time);
  const double common = median(slowdowns);
  const double common_of_medians = median(of_medians);
  const double ratio = critical_ratio(base.freedom + fresh.freedom, slowdowns.size());
  const double limit = std::log1p(threshold);

  Changes changes{.cases = {},
                  .common_speedup = std::exp(-common),
                  .drifted = std::clamp(common, -std::log1p(drift), std::log1p(drift))};
  for (std::size_t i = 0; i < slowdowns.size(); ++i) {
    const auto of_base = standard_error(base.levels[i], fresh.levels[i]);
    const auto of_fresh = standard_error(fresh.levels[i], base.levels[i]);
    const auto error = of_base && of_fresh ? std::optional(std::hypot(*of_base, *of_fresh)) : std::nullopt;
    Change& change = changes.cases.emplace_back(judge(slowdowns[i], changes.drifted, error, ratio, limit));
    // One lucky round must not hide that the others are slower, nor a quiet night that one case lags behind.
    change.suspect |= slowdowns[i] > 0 && of_medians[i] - common_of_medians > limit;
    change.suspect |= slowdowns[i] - changes.drifted > 2 * limit;
  }
  return changes;
}

Interval interval_of(double slowdown, double own, double margin, double shared) {
  margin = std::hypot(margin, shared / 2);  // a slow machine does not slow all cases alike
  return {std::exp(-std::max(own + margin, slowdown)), std::exp(-std::min(own - margin, slowdown))};
}

// A quantile is less exact than a mean: by these factors, for a few values from a normal distribution.
double error_of_rounds(double round_noise, double rounds) { return 1.5 * round_noise / std::sqrt(rounds); }
double error_of_runs(double run_noise, double runs) { return 1.2 * run_noise / std::sqrt(runs); }

// Runs that agree far better than their rounds suggest may do so by luck.
double run_error(const Level& level) {
  return std::max(*level.run_noise, error_of_rounds(level.round_noise.value_or(0), level.rounds) / 2);
}

double critical_ratio(double freedom, std::size_t cases) {
  const boost::math::students_t distribution(std::max(freedom, 1.0));
  const double tail = false_alarm_rate / 2 / static_cast<double>(cases);  // Bonferroni, on two sides
  return boost::math::quantile(boost::math::complement(distribution, tail));
}

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  const auto count = static_cast<double>(values.size());
  const double place = std::clamp((count + 1.0 / 3) * share + 1.0 / 3, 1.0, count) - 1;
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)], place - std::floor(place));
}

}  // namespace dnnsweep
