#include "suite/compare/trimmed_mean.hpp"

#include <algorithm>
#include <cmath>
#include <valarray>

namespace dnnsweep {
namespace {

using Values = std::valarray<double>;

constexpr double fifth = 0.2;

double size_of(const Values& values) { return static_cast<double>(values.size()); }
double mean(const Values& values) { return values.sum() / size_of(values); }
double sum_of_squares(const Values& values) {
  return mean((values - mean(values)) * (values - mean(values))) * size_of(values);
}
Values logarithms(const std::vector<double>& times, std::size_t count) {
  return std::log(Values(times.data(), count));
}

/// Each round's influence on the mean of the fastest `share` of the rounds. The mean of the result is that
/// trimmed mean, and so is its standard error.
Values influences(const std::vector<double>& times, double share) {
  Values values = logarithms(times, times.size()), sorted = values;
  std::ranges::sort(sorted);
  const double limit = sorted[std::min(static_cast<std::size_t>(share * size_of(values)), values.size() - 1)];
  for (double& value : values) value = limit + std::min(value - limit, 0.0) / share;
  return values;
}

}  // namespace

Effect paired_effect(const Samples& samples, std::size_t cases) {
  const std::size_t rounds = std::min(samples.baseline.size(), samples.candidate.size());
  Values ratios = logarithms(samples.candidate, rounds) - logarithms(samples.baseline, rounds);
  std::ranges::sort(ratios);
  const auto cut = static_cast<std::size_t>(fifth * size_of(ratios));
  const Values kept = ratios[std::slice(cut, rounds - 2 * cut, 1)];
  if (kept.size() < 2) return {.slowdown = mean(kept)};

  // The standard error is Tukey and McLaughlin's, from the winsorised values.
  for (double& ratio : ratios) ratio = std::clamp(ratio, kept[0], kept[kept.size() - 1]);
  const double deviation = std::sqrt(sum_of_squares(ratios) / (size_of(kept) - 1));
  return {.slowdown = mean(kept),
          .standard_error = std::max(deviation, least_deviation) / std::sqrt(size_of(kept)),
          .critical_value = critical_value(size_of(kept) - 1, cases)};
}

Effect two_sample_effect(const Samples& samples, std::span<const Samples> references, double sensitivity,
                         std::size_t cases) {
  const auto before = static_cast<double>(samples.baseline.size()),
             after = static_cast<double>(samples.candidate.size());
  const double share = std::clamp(2 / std::min(before, after), fifth, 1.0);  // a variance needs two rounds
  Effect effect;
  double deviation = least_deviation;
  for (const auto& [side, sign] :
       {std::pair(&Samples::baseline, -1.0), std::pair(&Samples::candidate, 1.0)}) {
    Values own = influences(samples.*side, share);
    effect.slowdown += sign * mean(own);
    for (const Samples& reference : references) {
      const Values shared =
          influences(reference.*side, share) * (sensitivity / static_cast<double>(references.size()));
      effect.drift += sign * mean(shared);
      if (shared.size() == own.size()) own -= shared;
    }
    // One side's few fast rounds may agree by chance, so the larger deviation is taken for both.
    if (own.size() > 1) deviation = std::max(deviation, std::sqrt(sum_of_squares(own) / (size_of(own) - 1)));
  }
  if (std::min(before, after) < 2) return effect;
  effect.standard_error = deviation * std::sqrt(1 / before + 1 / after);
  effect.critical_value = critical_value(share * (before + after) - 2, cases);
  return effect;
}

}  // namespace dnnsweep
