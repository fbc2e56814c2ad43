#include "suite/compare/calibration.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "suite/compare/comparison.hpp"
#include "suite/io/csv.hpp"
#include "suite/io/input_error.hpp"

namespace dnnsweep {
namespace {

constexpr double z_90 = 1.28;  // the normal distribution's 90th percentile, for a power of 90%
constexpr int most_rounds = 10'000;
constexpr std::size_t most_folds = 32;

/// The variances are those of a difference. More rounds do not reduce the part `between_runs`.
Resolution resolution(double variance, double between_runs, double rounds, double ratio, double threshold) {
  Resolution found{.change = std::expm1(ratio * std::sqrt(variance)), .rounds_needed = {}};
  const double variance_budget = std::pow(std::log1p(threshold) / ratio, 2) - between_runs;
  const double needed = std::ceil(rounds * (variance - between_runs) / variance_budget);
  if (variance_budget > 0 && needed <= most_rounds)
    found.rounds_needed = std::max(2, static_cast<int>(needed));
  return found;
}

CaseCalibration calibrate_case(const Pair& pair, const Estimate& estimate, double ratio, double threshold) {
  const double sampling = estimate.sampling_variance();
  const double both_sides = 1 + estimate.share_of_run_variance();
  return {pair.id(),
          pair.row().spec,
          pair.platform,
          *estimate.round_deviation,
          *estimate.run_deviation,
          resolution(2 * sampling, 0, estimate.rounds, ratio, threshold),
          resolution(both_sides * estimate.run_variance(),
                     both_sides * std::max(0.0, estimate.run_variance() - sampling), estimate.rounds, ratio,
                     threshold)};
}

/// Compares each run of a fold with all the runs outside it, whose estimate is computed once.
void compare_fold(Calibration& calibration, const Side& others, const Side& fold) {
  const std::vector<Pair> all_pairs = join(others, fold, {});
  // One row of each case represents the baseline, so a comparison's pairs begin with those of `all_pairs`.
  Source last_rows{.name = others.back().name, .rows = {}};
  for (const Pair& pair : all_pairs) {
    if (pair.baseline.empty()) break;
    const Row* timed = last_timed(pair.baseline);
    last_rows.rows.push_back(std::make_shared<const Row>(timed ? *timed : *pair.baseline.back().row));
  }
  std::map<std::vector<std::size_t>, SideEstimate>
      estimates;  // by the indices of the cases that a run has timed
  for (const Source& run : fold) {
    const std::vector<Pair> pairs = join({last_rows}, {run}, {});
    const auto estimate_baseline = [&](std::span<const Pair* const> timed) {
      std::vector<std::size_t> indices(timed.size());
      std::ranges::transform(timed, indices.begin(), [&](const Pair* pair) { return pair - pairs.data(); });
      if (!estimates.contains(indices)) {
        std::vector<RunTimes> run_times(indices.size());
        std::ranges::transform(indices, run_times.begin(),
                               [&](std::size_t i) { return times_of(all_pairs.at(i)).first; });
        estimates[indices] = estimate_side(run_times);
      }
      return estimates.at(indices);
    };
    const Comparison comparison = compare(pairs, {.threshold = calibration.threshold}, estimate_baseline);
    calibration.alarms += comparison.count(Verdict::slower) > 0;
    calibration.inconclusive_share += static_cast<double>(comparison.count(Verdict::inconclusive)) /
                                      static_cast<double>(comparison.findings.size() * calibration.runs);
  }
}

/// Cross-validation. Up to `most_folds` runs, each is left out alone. The limit keeps the time linear.
void compare_each_run(Calibration& calibration, const Side& runs) {
  const std::size_t folds = std::min(runs.size(), most_folds);
  for (std::size_t number = 0; number < folds; ++number) {
    Side others;
    Side fold;
    for (std::size_t i = 0; i < runs.size(); ++i) (i % folds == number ? fold : others).push_back(runs[i]);
    compare_fold(calibration, others, fold);
  }
}

}  // namespace

Calibration calibrate(const Side& runs, double threshold) {
  if (runs.size() < 2) throw InputError("calibration needs two runs or more, each in a file of its own");
  Calibration calibration;
  calibration.threshold = threshold;
  calibration.runs = runs.size();
  std::vector<Pair> pairs = join(runs, {}, {});
  calibration.left_out = std::erase_if(pairs, [](const Pair& pair) {
    const RunTimes run_times = times_of(pair).first;
    return std::ranges::count_if(run_times, [](const Rounds& run) { return run.times.size() > 1; }) < 2;
  });
  if (pairs.empty()) {
    throw InputError("calibration needs a case that is ok in two runs, each of two rounds or more");
  }
  std::vector<RunTimes> run_times;
  run_times.reserve(pairs.size());
  for (const Pair& pair : pairs) run_times.push_back(times_of(pair).first);

  const SideEstimate noise = estimate_side(run_times);
  const double ratio = critical_value(2 * noise.degrees_of_freedom, pairs.size()) + z_90;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    calibration.cases.push_back(calibrate_case(pairs[i], noise.cases[i], ratio, threshold));
  }
  std::ranges::stable_sort(calibration.cases, {}, [](const auto& each) { return -each.across_runs.change; });
  calibration.drift = std::max(*noise.drift, noise.median_excess);
  compare_each_run(calibration, runs);
  return calibration;
}

std::string calibration_csv(const Calibration& calibration, bool measured) {
  std::string text = csv_line({"case", "platform", "round_noise", "run_noise", "change_in_one_run",
                               "rounds_in_one_run", "change_across_runs", "rounds_across_runs", "source"});
  for (const CaseCalibration& each : calibration.cases) {
    text += csv_line({each.id, each.platform, csv_real(each.round_noise), csv_real(each.run_noise),
                      csv_real(each.in_one_run.change), csv_integer(each.in_one_run.rounds_needed),
                      csv_real(each.across_runs.change), csv_integer(each.across_runs.rounds_needed),
                      measured ? "measured" : "recorded"});
  }
  return text;
}

}  // namespace dnnsweep
