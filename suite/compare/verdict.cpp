#include "suite/compare/verdict.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>

namespace dnnsweep {

std::optional<Interval> interval_of(const Effect& effect) {
  if (!effect.standard_error) return std::nullopt;
  // A slow machine does not slow all cases equally, so the drift is itself uncertain by half its size.
  const double margin = std::hypot(effect.critical_value * *effect.standard_error, effect.drift / 2);
  return Interval{std::exp(-std::max(effect.net_slowdown() + margin, effect.slowdown)),
                  std::exp(-std::min(effect.net_slowdown() - margin, effect.slowdown))};
}

Verdict verdict_of(const Effect& effect, double threshold) {
  if (effect.slowdown == 0) return Verdict::same;  // both sides are the same measurement
  const auto interval = interval_of(effect);
  if (!interval) return Verdict::inconclusive;
  const double limit = std::log1p(threshold);
  if (effect.slowdown > limit && interval->high < 1) return Verdict::slower;
  if (effect.slowdown < -limit && interval->low > 1) return Verdict::faster;
  if (std::abs(effect.slowdown) <= limit && effect.standard_error <= 2 * limit) return Verdict::same;
  return Verdict::inconclusive;
}

std::pair<int, double> severity(Verdict verdict, std::optional<double> speedup) {
  constexpr std::array order{Verdict::failed, Verdict::mismatch, Verdict::missing, Verdict::slower};
  return {static_cast<int>(std::ranges::find(order, verdict) - order.begin()), speedup.value_or(HUGE_VAL)};
}

double critical_value(double degrees_of_freedom, std::size_t cases) {
  constexpr double significance = 0.05;
  const boost::math::students_t distribution(std::max(degrees_of_freedom, 1.0));
  return quantile(complement(distribution, significance / 2 / static_cast<double>(cases)));
}

}  // namespace dnnsweep
