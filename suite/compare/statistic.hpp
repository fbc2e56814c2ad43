// From the times of rounds to a speedup, its interval and a verdict. docs/compare.md gives the reasons.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "models/graph/names.hpp"

namespace dnnsweep {

/// The statistic gives the first four; the others are for pairs that have no times to compare.
enum class Verdict { faster, slower, same, inconclusive, missing, failed, mismatch };
constexpr auto names(Verdict) {
  return name_list("faster", "slower", "same", "inconclusive", "missing", "failed", "mismatch");
}

/// One case in one run.
struct Rounds {
  std::size_t run = 0;             // which of its side's runs
  std::vector<double> times = {};  // one for each round, above 0
};
/// One case in each run that measured it.
using Evidence = std::vector<Rounds>;
using BothSides = std::pair<Evidence, Evidence>;  // BASE's and NEW's

/// Neighbours only add time, so a level is taken from the fast end. Of up to six rounds this quantile is the
/// fastest; unlike the minimum, it settles as rounds are added.
inline constexpr double fast_end_of_rounds = 0.1;
inline constexpr double least_noise = 1e-3;

/// What one side says of a case. Noise is a standard deviation of log(time), absent where nothing shows it.
struct Level {
  double time = 0;
  double runs = 0;
  double rounds = 0;                           // in one run
  double unrest = 0;                           // from the level to the median round, as a logarithm
  double median_time = 0;                      // of all rounds
  std::optional<double> own_round_noise = {};  // by this case's rounds alone
  std::optional<double> round_noise = {};      // the same, drawn towards that of the other cases
  std::optional<double> run_noise = {};        // between runs, apart from what moves all cases together
  double lasting_noise = 0;                    // the part of that which no number of rounds averages out
};

struct Estimate {
  std::vector<Level> levels;    // one for each case
  double freedom = 0;           // the degrees of freedom behind the noise
  std::optional<double> drift;  // how far a further run may move as a whole; needs several runs
  double unrest = 0;            // how much longer than the level the median round of the median case takes
};

Estimate estimate(std::span<const Evidence> cases);

/// From the fast end of all rounds to their upper quartile, as a logarithm.
double spread_of(const Evidence& runs);

/// How far two runs may drift apart as a whole, until a baseline of several runs says otherwise.
inline constexpr double assumed_drift = 0.05;

struct Interval {
  double low = 0;
  double high = 0;
};

/// A machine is busy if the controls are this much slower than in the baseline.
inline constexpr double busy_slowdown = 0.05;

struct Change {
  double speedup = 1;
  std::optional<Interval> interval = {};  // at 95% for all cases together
  Verdict verdict = Verdict::inconclusive;
  bool suspect = false;                          // it looks slower, so more rounds are worth their time
  std::optional<double> controls_slowdown = {};  // of a case that was measured again
  bool in_turn = false;                          // judged by rounds in which both builds took turns
};

struct Changes {
  std::vector<Change> cases;
  double common_speedup = 1;  // the median case's
  double drifted = 0;         // as much of its slowdown as drift may explain, as a logarithm
};

/// `threshold` and `drift` are fractions: 0.05 is 5%.
Changes find_changes(const Estimate& base, const Estimate& fresh, double threshold, double drift);

/// Of the speedup. Of `slowdown`, the case's `own` part is known within `margin`, and `shared` with the other
/// cases. All are logarithms of ratios of time.
Interval interval_of(double slowdown, double own, double margin, double shared);

/// A robust spread of n values is worth about half of their n - 1 degrees of freedom.
inline double freedom_of(double count) { return (count - 1) / 2; }
/// The standard error that the noise of single rounds leaves in a run's level.
double error_of_rounds(double round_noise, double rounds);
/// The same for a baseline of several runs.
double error_of_runs(double run_noise, double runs);
/// How far one run strays, for a level that has `run_noise`.
double run_error(const Level& level);
/// How many standard errors a change must span to be significant among so many cases.
double critical_ratio(double freedom, std::size_t cases);
/// `share` is from 0 to 1, and there must be a value. The estimate is as often too low as too high.
double quantile(std::vector<double> values, double share);

}  // namespace dnnsweep
