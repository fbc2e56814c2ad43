#include "suite/compare/speedup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>

#include "suite/results/statistics.hpp"

namespace dnnsweep {
namespace {

/// Two-sided at 5% for all `cases` together.
double student_t(double degrees_of_freedom, std::size_t cases) {
  const boost::math::students_t distribution(degrees_of_freedom);
  return quantile(complement(distribution, 0.025 / static_cast<double>(cases)));
}

/// Of the logarithms, about their mean.
double sum_of_squares(const std::vector<double>& ratios) {
  const double mean = geometric_mean(ratios);
  double sum = 0;
  for (const double ratio : ratios) sum += std::pow(std::log(ratio / mean), 2);
  return sum;
}

Interval around(double ratio, double margin) { return {ratio * std::exp(-margin), ratio * std::exp(margin)}; }

/// `slower` or `faster` if the change exceeds the threshold and its interval excludes 1. `same` if it is
/// within the threshold and its interval within twice the threshold.
Speedup with_verdict(double ratio, Interval interval, double threshold) {
  const auto is_within = [](double value, double limit) {
    return !loses_more_than(value, limit) && !loses_more_than(1 / value, limit);
  };
  Speedup speedup{ratio, interval};
  if (!is_within(ratio, threshold)) {
    if (interval.high < 1) speedup.verdict = Verdict::slower;
    if (interval.low > 1) speedup.verdict = Verdict::faster;
  } else if (is_within(interval.low, 2 * threshold) && is_within(interval.high, 2 * threshold)) {
    speedup.verdict = Verdict::same;
  }
  return speedup;
}

std::vector<double> fastest_rounds(const Runs& runs) {
  std::vector<double> fastest(runs.size());
  std::ranges::transform(runs, fastest.begin(), [](const Rounds& rounds) { return rounds.front(); });
  return fastest;
}

/// Of the logarithm of the speedup. Several runs of one side also show how a single round of the other
/// varies.
std::optional<double> standard_error(const PairRounds& pair) {
  const auto within = [](const Runs& runs) {
    return error_within_runs(runs).value_or(0) / std::sqrt(static_cast<double>(runs.size()));
  };
  const auto between = [](const Runs& runs) { return error_between_runs(runs).value_or(0); };
  if (pair.baseline.size() + pair.candidate.size() == 2 &&
      std::min(pair.baseline[0].size(), pair.candidate[0].size()) < 2)
    return std::nullopt;
  return std::max(std::hypot(within(pair.baseline), within(pair.candidate)),
                  std::hypot(between(pair.baseline), between(pair.candidate)));
}

}  // namespace

double fastest_of(const Runs& runs) {
  return runs.size() == 1 ? runs.front().front() : lower_median(fastest_rounds(runs));
}

double speedup_of(const Row& baseline, const Row& candidate) {
  const PairRounds rounds = rounds_of({.baseline = {&baseline}, .candidate = {&candidate}});
  return fastest_of(rounds.baseline) / fastest_of(rounds.candidate);
}

std::optional<double> error_within_runs(const Runs& runs) {
  std::vector<double> errors;
  for (const Rounds& rounds : runs) {
    if (rounds.size() > 1) errors.push_back(std::log(rounds[1] / rounds[0]));
  }
  return errors.empty() ? std::nullopt : std::optional(median(errors));
}

std::optional<double> error_between_runs(const Runs& runs) {
  if (runs.size() < 2) return std::nullopt;
  return deviation_of_logarithms(fastest_rounds(runs)) * std::sqrt(1 + 1 / static_cast<double>(runs.size()));
}

double range_of(const Runs& runs) {
  std::vector<double> ranges;
  for (const Rounds& rounds : runs)
    ranges.push_back(rounds[std::max<std::size_t>(rounds.size(), 2) - 2] / rounds[0] - 1);
  return median(ranges);
}

// Each side of each case adds one degree of freedom.
double critical_value(std::size_t cases) { return student_t(2 * static_cast<double>(cases), cases); }

bool most_cases_moved(std::span<const PairRounds> cases, double threshold) {
  const auto lags = [&](const Runs& side, const Runs& other) {
    return loses_more_than(fastest_of(other) / quantile(side.back(), 0.1), threshold);
  };
  const auto moved = std::ranges::count_if(cases, [&](const PairRounds& each) {
    return lags(each.candidate, each.baseline) || lags(each.baseline, each.candidate);
  });
  return 2 * moved > std::ssize(cases);
}

std::vector<Speedup> speedups_of(std::span<const PairRounds> cases, double threshold,
                                 std::optional<double> drift) {
  std::vector<double> errors;
  for (const PairRounds& each : cases) {
    if (const auto error = standard_error(each)) errors.push_back(*error);
  }
  // A few rounds may agree by chance, so no case's standard error is taken to be below the median one.
  const double least = errors.empty() ? least_error : std::max(lower_median(errors), least_error);
  const double critical = critical_value(std::max<std::size_t>(cases.size(), 1));

  std::vector<Speedup> speedups;
  for (const PairRounds& each : cases) {
    const double ratio = fastest_of(each.baseline) / fastest_of(each.candidate);
    if (each.baseline == each.candidate) {  // both sides are one measurement
      speedups.push_back(with_verdict(ratio, around(ratio, 0), threshold));
    } else if (const auto error = standard_error(each)) {
      Interval interval = around(ratio, critical * std::max(*error, least));
      interval.low =
          std::min(interval.low, std::max(1.0, ratio / (1 + drift.value_or(range_of(each.candidate)))));
      interval.high =
          std::max(interval.high, std::min(1.0, ratio * (1 + drift.value_or(range_of(each.baseline)))));
      speedups.push_back(with_verdict(ratio, interval, threshold));
    } else {
      speedups.push_back({ratio});
    }
  }
  return speedups;
}

Speedup paired_speedup(const Row& baseline, const Row& candidate, double threshold, std::size_t cases) {
  const double per_example =
      static_cast<double>(candidate.spec[Key::batch]) / static_cast<double>(baseline.spec[Key::batch]);
  std::vector<double> ratios;
  std::ranges::transform(baseline.round_ms_min, candidate.round_ms_min, std::back_inserter(ratios),
                         [&](double from, double to) { return per_example * from / to; });
  std::ranges::sort(ratios);
  const std::vector kept(ratios.begin() + std::ssize(ratios) / 5, ratios.end() - std::ssize(ratios) / 5);
  const double mean = geometric_mean(kept);
  if (kept.size() < 2) return {mean};

  // Tukey and McLaughlin's standard error, from the winsorised values.
  for (double& ratio : ratios) ratio = std::clamp(ratio, kept.front(), kept.back());
  const auto count = static_cast<double>(kept.size());
  const double error = std::max(std::sqrt(sum_of_squares(ratios) / (count - 1) / count), least_error);
  return with_verdict(mean, around(mean, student_t(count - 1, cases) * error), threshold);
}

Speedup mean_of(std::span<const Speedup> speedups, double threshold) {
  if (speedups.size() == 1) return speedups.front();
  std::vector<double> ratios, lows, highs;
  for (const Speedup& each : speedups) {
    ratios.push_back(each.ratio);
    lows.push_back(each.interval ? each.interval->low : 0);
    highs.push_back(each.interval ? each.interval->high : HUGE_VAL);
  }
  const double mean = geometric_mean(ratios);
  const auto count = static_cast<double>(ratios.size());
  const Interval of_t =
      around(mean, student_t(count - 1, 1) * std::sqrt(sum_of_squares(ratios) / (count - 1) / count));
  // The cases' intervals hold together, so their means bound it too. That is narrower where the cases differ.
  return with_verdict(
      mean, Interval{std::max(of_t.low, geometric_mean(lows)), std::min(of_t.high, geometric_mean(highs))},
      threshold);
}

std::pair<int, double> severity(Verdict verdict, std::optional<double> ratio) {
  constexpr std::array order{Verdict::failed, Verdict::mismatch, Verdict::missing, Verdict::slower};
  return {static_cast<int>(std::ranges::find(order, verdict) - order.begin()), ratio.value_or(HUGE_VAL)};
}

std::string speedup_text(double ratio, std::optional<Interval> interval) {
  if (!interval) return fmt::format("{:.3f}", ratio);
  return fmt::format("{:.3f} ({:.3f} to {:.3f})", ratio, interval->low, interval->high);
}

}  // namespace dnnsweep
