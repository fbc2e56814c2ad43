// The one speedup, with its interval and its verdict. "Statistics" in docs/compare.md describes the method.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "suite/compare/rounds.hpp"

namespace dnnsweep {

/// A speedup has one of the first four. The others are for pairs that have no times to compare.
enum class Verdict { faster, slower, same, inconclusive, missing, failed, mismatch };
constexpr auto names(Verdict) {
  return name_list("faster", "slower", "same", "inconclusive", "missing", "failed", "mismatch");
}

struct Interval {
  double low = 0;
  double high = 0;
};

struct Speedup {
  double ratio = 1;                       // above 1, the candidate is faster
  std::optional<Interval> interval = {};  // absent where a single round gives no variance
  Verdict verdict = Verdict::inconclusive;
};

/// The fastest round, because other load only adds time. Of several runs, it is the lower median of theirs.
double fastest_of(const Runs& runs);

/// The ratio alone, of two `ok` rows.
double speedup_of(const Row& baseline, const Row& candidate);

/// The standard errors of log(fastest_of()). Within a run it is the jackknife's, which is the distance to the
/// second fastest round. Between runs it is that of a prediction interval, from the median absolute
/// deviation.
std::optional<double> error_within_runs(const Runs& runs);
std::optional<double> error_between_runs(const Runs& runs);

/// The resolution of a timing: no standard error of a logarithm is taken to be smaller.
inline constexpr double least_error = 1e-3;

/// How much longer the second slowest round takes than the fastest, as a fraction, in the median run.
double range_of(const Runs& runs);

/// Of Student's t, two-sided at 5% for all `cases` together (Bonferroni's correction).
double critical_value(std::size_t cases);

/// Whether, in most cases, one side's 10th percentile is slower than the other's fastest round by more than
/// the threshold. The machine may then have been slow for a whole run.
bool most_cases_moved(std::span<const PairRounds> cases, double threshold);

/// One for each case, whose sides both have a run. `threshold` and `drift` are fractions: a change within
/// `drift` has 1 in its interval. Without `drift`, it is the range of the faster side's rounds.
std::vector<Speedup> speedups_of(std::span<const PairRounds> cases, double threshold,
                                 std::optional<double> drift);

/// For two builds whose rounds were re-measured in pairs, in this order: the 20% trimmed mean of the pairs'
/// ratios. Other load slows both rounds of a pair, so this needs no quiet round. `cases` is for Bonferroni's
/// correction.
Speedup paired_speedup(const Row& baseline, const Row& candidate, double threshold, std::size_t cases);

/// The geometric mean of one or more speedups.
Speedup mean_of(std::span<const Speedup> speedups, double threshold);

/// Whether the candidate takes longer than the baseline by more than `limit`, which is a fraction.
inline bool loses_more_than(double ratio, double limit) { return ratio * (1 + limit) < 1; }

/// Ascends from the worst: what cannot be compared, then the slower, then the rest by speedup.
std::pair<int, double> severity(Verdict verdict, std::optional<double> ratio);

/// "0.833 (0.790 to 0.878)", or the ratio alone.
std::string speedup_text(double ratio, std::optional<Interval> interval);

}  // namespace dnnsweep
