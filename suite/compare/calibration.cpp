#include "suite/compare/calibration.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "suite/compare/comparison.hpp"
#include "suite/io/csv.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/table.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

constexpr double nine_in_ten = 1.28;  // the normal distribution's 90th percentile
constexpr int most_rounds = 10'000;
constexpr std::size_t most_folds = 32;

/// `error` is that of a difference. Its part `lasting` stays however many rounds are measured.
Resolution resolution(double error, double lasting, double rounds, double ratio, double threshold) {
  Resolution found{.change = std::expm1(ratio * error), .rounds_needed = {}};
  const double room = std::pow(std::log1p(threshold) / ratio, 2) - lasting * lasting;
  const double needed = std::ceil(rounds * (error * error - lasting * lasting) / room);
  if (room > 0 && needed <= most_rounds) found.rounds_needed = std::max(2, static_cast<int>(needed));
  return found;
}

CaseCalibration calibrate_case(const Pair& pair, const Level& level, double ratio, double threshold) {
  const double of_rounds = error_of_rounds(*level.round_noise, level.rounds);
  const double of_run = run_error(level);
  const double lasting = std::sqrt(std::max(0.0, of_run * of_run - of_rounds * of_rounds));
  const double with_baseline = std::hypot(1, error_of_runs(1, level.runs));
  return {pair.id(),
          pair.platform,
          *level.round_noise,
          *level.run_noise,
          resolution(std::sqrt(2) * of_rounds, 0, level.rounds, ratio, threshold),
          resolution(with_baseline * of_run, with_baseline * lasting, level.rounds, ratio, threshold)};
}

/// Compares each run of a fold with all the runs outside it, whose estimate is computed once.
void compare_fold(Calibration& calibration, const Side& others, const Side& fold) {
  const std::vector<Pair> whole = join(others, fold, {});
  // One row of each case stands for the baseline, so a comparison's pairs begin with those of `whole`.
  Source last_rows{.name = others.back().name, .rows = {}};
  for (const Pair& pair : whole) {
    if (pair.base.empty()) break;
    const Row* timed = last_timed(pair.base);
    last_rows.rows.push_back(std::make_shared<const Row>(timed ? *timed : *pair.base.back().row));
  }
  std::map<std::vector<std::size_t>, Estimate> estimates;  // by the places of the cases that a run has timed
  for (const Source& run : fold) {
    const std::vector<Pair> pairs = join({last_rows}, {run}, {});
    const auto estimate_baseline = [&](std::span<const Pair* const> timed) {
      std::vector<std::size_t> places(timed.size());
      std::ranges::transform(timed, places.begin(), [&](const Pair* pair) { return pair - pairs.data(); });
      if (!estimates.contains(places)) {
        std::vector<Evidence> evidence(places.size());
        std::ranges::transform(places, evidence.begin(),
                               [&](std::size_t i) { return evidence_of(whole.at(i)).first; });
        estimates[places] = estimate(evidence);
      }
      return estimates.at(places);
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

std::string percent(double fraction) { return fmt::format("{:.1f}%", 100 * fraction); }
std::string rounds_text(const Resolution& each) {
  return each.rounds_needed ? fmt::to_string(*each.rounds_needed) : "never";
}

std::string conclusion(const Calibration& calibration, Resolution CaseCalibration::* way) {
  std::vector<double> changes;
  std::size_t unreachable = 0;
  int rounds = 0;
  for (const CaseCalibration& each : calibration.cases) {
    changes.push_back((each.*way).change);
    unreachable += !(each.*way).rounds_needed;
    rounds = std::max(rounds, (each.*way).rounds_needed.value_or(0));
  }
  const std::string needs = unreachable == 0 ? "needs " + counted(rounds, "round")
                                             : "is out of reach for " + counted(unreachable, "case");
  return fmt::format("  resolves {} in the median case and {} in every case; a threshold of {} {}.\n",
                     percent(quantile(changes, 0.5)), percent(std::ranges::max(changes)),
                     percent(calibration.threshold), needs);
}

}  // namespace

Calibration calibrate(const Side& runs, double threshold) {
  if (runs.size() < 2) throw InputError("calibration needs two runs or more, each in a file of its own");
  Calibration calibration;
  calibration.threshold = threshold;
  calibration.runs = runs.size();
  std::vector<Pair> pairs = join(runs, {}, {});
  calibration.left_out = std::erase_if(pairs, [](const Pair& pair) {
    const Evidence evidence = evidence_of(pair).first;
    return std::ranges::count_if(evidence, [](const Rounds& run) { return run.times.size() > 1; }) < 2;
  });
  if (pairs.empty()) {
    throw InputError("calibration needs a case that is ok in two runs, each of two rounds or more");
  }
  std::vector<Evidence> evidence;
  evidence.reserve(pairs.size());
  for (const Pair& pair : pairs) evidence.push_back(evidence_of(pair).first);

  const Estimate noise = estimate(evidence);
  const double ratio = critical_ratio(2 * noise.freedom, pairs.size()) + nine_in_ten;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    calibration.cases.push_back(calibrate_case(pairs[i], noise.levels[i], ratio, threshold));
  }
  std::ranges::stable_sort(calibration.cases, {}, [](const auto& each) { return -each.across_runs.change; });
  calibration.drift = std::max(*noise.drift, noise.unrest);
  compare_each_run(calibration, runs);
  return calibration;
}

std::string format_calibration(const Calibration& calibration) {
  std::vector<Heading> headings;
  for (const char* title : {"round noise", "run noise", "in one run", "rounds", "across runs", "rounds"}) {
    headings.push_back({title, Align::right});
  }
  headings.insert(headings.end(), {{"case"}, {"platform"}});
  std::vector<Cells> rows;
  rows.reserve(calibration.cases.size());
  for (const CaseCalibration& each : calibration.cases) {
    rows.push_back({percent(each.round_noise), percent(each.run_noise), percent(each.in_one_run.change),
                    rounds_text(each.in_one_run), percent(each.across_runs.change),
                    rounds_text(each.across_runs), each.id, each.platform});
  }
  std::string text = format_table(headings, rows);
  text += "\nWith two builds measured in one run, this machine\n";
  text += conclusion(calibration, &CaseCalibration::in_one_run);
  text += fmt::format("Against a baseline of {}, it\n", counted(calibration.runs, "run"));
  text += conclusion(calibration, &CaseCalibration::across_runs);
  text += fmt::format("A change of all cases alike must also exceed the drift, {}.\n",
                      percent(calibration.drift));
  text += fmt::format(
      "Each run against the others, without --remeasure: {} in {}, {} of the verdicts inconclusive.\n",
      counted(calibration.alarms, "false alarm"), calibration.runs, percent(calibration.inconclusive_share));
  if (calibration.left_out > 0) {
    text += fmt::format("Left out, for lack of two timed runs: {}.\n", counted(calibration.left_out, "case"));
  }
  return text;
}

std::string calibration_csv(const Calibration& calibration) {
  std::string text = csv_line({"case", "platform", "round_noise", "run_noise", "change_in_one_run",
                               "rounds_in_one_run", "change_across_runs", "rounds_across_runs"});
  for (const CaseCalibration& each : calibration.cases) {
    text += csv_line({each.id, each.platform, csv_real(each.round_noise), csv_real(each.run_noise),
                      csv_real(each.in_one_run.change), csv_integer(each.in_one_run.rounds_needed),
                      csv_real(each.across_runs.change), csv_integer(each.across_runs.rounds_needed)});
  }
  return text;
}

}  // namespace dnnsweep
