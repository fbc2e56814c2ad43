#include "suite/compare/in_turn.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace dnnsweep {
namespace {

/// To clear a case. The three rounds of one pass agree by luck too often.
constexpr double least_freedom = 3;

struct Mean {
  double value = 0;
  double error = 0;
  double freedom = 0;
};

double mean_of(std::span<const double> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

/// Without the highest and the lowest fifth, where a burst began or ended between the two sides. The error is
/// Tukey and McLaughlin's, from the values clamped to the range that is kept.
Mean trimmed_mean(std::vector<double> values) {
  std::ranges::sort(values);
  const std::size_t cut = values.size() / 5;
  const auto kept = std::span(values).subspan(cut, values.size() - 2 * cut);
  const auto count = static_cast<double>(kept.size());
  for (double& value : values) value = std::clamp(value, kept.front(), kept.back());
  const double centre = mean_of(values);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  const double deviation = std::sqrt(squares / std::max(count - 1, 1.0));
  return {mean_of(kept), std::max(deviation, least_noise) / std::sqrt(count), count - 1};
}

}  // namespace

Change judge_in_turn(const BothSides& rounds, double threshold, std::size_t cases) {
  const std::vector<double>& base = rounds.first.back().times;
  const std::vector<double>& fresh = rounds.second.back().times;
  std::vector<double> slowdowns(std::min(base.size(), fresh.size()));
  for (std::size_t i = 0; i < slowdowns.size(); ++i) slowdowns[i] = std::log(fresh[i] / base[i]);
  const auto [slowdown, error, freedom] = trimmed_mean(std::move(slowdowns));

  const double limit = std::log1p(threshold);
  Change change{.speedup = std::exp(-slowdown),
                .suspect = slowdown + error > limit || freedom < least_freedom,
                .in_turn = true};
  if (freedom == 0) return change;  // one round shows no noise
  change.interval = interval_of(slowdown, slowdown, critical_ratio(freedom, cases) * error, 0);
  if (slowdown > limit && change.interval->high < 1) change.verdict = Verdict::slower;
  if (slowdown < -limit && change.interval->low > 1) change.verdict = Verdict::faster;
  if (std::abs(slowdown) <= limit && error <= 2 * limit) change.verdict = Verdict::same;
  return change;
}

}  // namespace dnnsweep
