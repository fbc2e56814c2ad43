// The one rule that turns an estimated change into a verdict. docs/compare.md gives the reasons.
#pragma once

#include <optional>

#include "models/graph/names.hpp"

namespace dnnsweep {

/// verdict_of() gives the first four. The others are for pairs that have no times to compare.
enum class Verdict { faster, slower, same, inconclusive, missing, failed, mismatch };
constexpr auto names(Verdict) {
  return name_list("faster", "slower", "same", "inconclusive", "missing", "failed", "mismatch");
}

/// The resolution of a timing: no standard deviation of log(time) is taken to be smaller.
inline constexpr double least_deviation = 1e-3;

/// An estimate of log(candidate's time / baseline's time).
struct Effect {
  double slowdown = 0;
  double drift = 0;                           // the part of `slowdown` that the machine may have caused
  std::optional<double> standard_error = {};  // absent where a single round gives no variance
  double critical_value = 0;

  double net_slowdown() const { return slowdown - drift; }
};

struct Interval {
  double low = 0;
  double high = 0;
};

/// The confidence interval of the speedup. It covers the effect both with and without its drift.
std::optional<Interval> interval_of(const Effect& effect);

/// `slower` or `faster` if the change exceeds the threshold and its interval excludes 1. `same` if it is
/// within the threshold and its standard error is at most twice the threshold. The threshold is a fraction.
Verdict verdict_of(const Effect& effect, double threshold);

/// Ascends from the worst: what cannot be compared, then the slower, then the rest by speedup.
std::pair<int, double> severity(Verdict verdict, std::optional<double> speedup);

/// Of Student's t, two-sided at 5% for all `cases` together (Bonferroni's correction).
double critical_value(double degrees_of_freedom, std::size_t cases);

}  // namespace dnnsweep
