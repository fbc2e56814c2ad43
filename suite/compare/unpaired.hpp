// One side's times and their variance, for sides that were measured apart. It is a one-way random-effects
// model of log(time), with a variance between rounds and one between runs, and with robust estimators.
#pragma once

#include <optional>
#include <span>
#include <vector>

namespace dnnsweep {

/// One case in one run.
struct Rounds {
  std::size_t run = 0;             // which of its side's runs
  std::vector<double> times = {};  // one for each round, above 0
};
/// One case in each run that measured it.
using RunTimes = std::vector<Rounds>;

std::vector<double> all_times(const RunTimes& runs);

/// One case on one side. The deviations are standard deviations of log(time).
struct Estimate {
  double time = 0;         // the lower quartile, over the runs, of each run's 10th percentile
  double median_time = 0;  // of all rounds
  double runs = 0;
  double rounds = 0;                           // in one run
  std::optional<double> own_deviation = {};    // between this case's rounds; absent for a single round
  std::optional<double> round_deviation = {};  // the same, moderated by the other cases
  std::optional<double> run_deviation = {};    // between runs, less what moved all cases; absent for one run
  /// The variance between runs beyond what the median rounds' excess would explain. Reference cases
  /// cannot cancel it, as noisy neighbours do not cause it.
  double persistent_variance = 0;

  /// The variance that the rounds leave in one run's 10th percentile.
  double sampling_variance() const;
  /// The whole variance of one run's 10th percentile. A few runs may agree by chance, so it is at least a
  /// quarter of the sampling variance.
  double run_variance() const;
  /// The variance of `time` over that of one run's 10th percentile.
  double share_of_run_variance() const;
};

/// How far two runs may drift apart as a whole, until a baseline of several runs shows it.
inline constexpr double assumed_drift = 0.05;

struct SideEstimate {
  std::vector<Estimate> cases;
  double degrees_of_freedom = 0;
  std::optional<double>
      drift;                 // how far a further run may move as a whole, as a fraction; needs several runs
  double median_excess = 0;  // how much longer the median round is than the 10th percentile, as a fraction
};

SideEstimate estimate_side(std::span<const RunTimes> cases);
/// The `time` of a case alone.
double estimate_time(const RunTimes& runs);

/// Of log(candidate.time / baseline.time). Absent where a single round gives no variance.
std::optional<double> standard_error(const Estimate& baseline, const Estimate& candidate);

/// From the 10th percentile of all rounds to their upper quartile, as a logarithm.
double spread_of(const RunTimes& runs);

}  // namespace dnnsweep
