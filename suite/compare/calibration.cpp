#include "suite/compare/calibration.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "suite/compare/comparison.hpp"
#include "suite/io/csv.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/words.hpp"
#include "suite/results/case_table.hpp"
#include "suite/results/statistics.hpp"

namespace dnnsweep {
namespace {

constexpr double z_90 = 1.28;  // the normal distribution's 90th percentile, for a power of 90%
constexpr int most_rounds = 10'000;
constexpr std::size_t most_compared = 32;  // runs, so that the time is linear

/// `ratio` is the change that is resolved over its standard error.
CaseCalibration calibrate_case(const Pair& pair, const Runs& runs, double least, double ratio,
                               double threshold) {
  const double within = std::max(error_within_runs(runs).value(), least);
  const double between = error_between_runs(runs).value();
  // The error within runs is taken to fall with the root of the rounds. That between runs does not fall.
  const auto resolution = [&](double baseline_runs, double fixed) {
    const double error = within * std::sqrt(1 + 1 / baseline_runs), limit = std::log1p(threshold) / ratio;
    Resolution found{std::expm1(ratio * std::max(error, fixed))};
    const double needed = std::ceil(static_cast<double>(runs.back().size()) * std::pow(error / limit, 2));
    if (fixed <= limit && needed <= most_rounds) found.rounds_needed = std::max(2, static_cast<int>(needed));
    return found;
  };
  std::vector<double> deviations(runs.size());
  std::ranges::transform(runs, deviations.begin(), deviation_of_logarithms);
  return {pair, median(deviations), between, resolution(1, 0),
          resolution(static_cast<double>(runs.size()), between)};
}

/// Leave-one-out cross-validation.
void compare_each_run(Calibration& calibration, const Side& runs) {
  calibration.compared = std::min(runs.size(), most_compared);
  for (std::size_t i = runs.size() - calibration.compared; i < runs.size(); ++i) {
    Side others = runs;
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(i));
    const Comparison comparison = compare(join(others, {runs[i]}), {.threshold = calibration.threshold});
    calibration.alarms += comparison.count(Verdict::slower) > 0;
    calibration.inconclusive_share += static_cast<double>(comparison.count(Verdict::inconclusive)) /
                                      static_cast<double>(comparison.findings.size() * calibration.compared);
  }
}

std::string percent(double fraction) { return fmt::format("{:.1f}%", 100 * fraction); }

std::string conclusion(const Calibration& calibration, Resolution CaseCalibration::* method) {
  std::vector<double> changes;
  std::size_t unreachable = 0;
  int rounds = 0;
  for (const CaseCalibration& each : calibration.cases) {
    changes.push_back((each.*method).change);
    unreachable += !(each.*method).rounds_needed;
    rounds = std::max(rounds, (each.*method).rounds_needed.value_or(0));
  }
  const std::string needs = unreachable == 0 ? "needs " + counted(rounds, "round")
                                             : "is out of reach for " + counted(unreachable, "case");
  return fmt::format("  resolves {} in the median case and {} in every case; a threshold of {} {}.\n",
                     percent(median(changes)), percent(std::ranges::max(changes)),
                     percent(calibration.threshold), needs);
}

}  // namespace

Calibration calibrate(const Side& runs, double threshold) {
  if (runs.size() < 2) throw InputError("calibration needs two runs or more, each in a file of its own");
  Calibration calibration{threshold, runs.size()};
  std::vector<Pair> pairs = join(runs, {});
  calibration.left_out = std::erase_if(pairs, [](const Pair& pair) {
    return std::ranges::count_if(rounds_of(pair).baseline, [](const Rounds& run) { return run.size() > 1; }) <
           2;
  });
  if (pairs.empty())
    throw InputError("calibration needs a case that is ok in two runs, each of two rounds or more");

  std::vector<double> ranges;
  std::map<std::size_t, std::vector<double>> errors;  // by run
  for (const Pair& pair : pairs) {
    const Runs of_case = rounds_of(pair).baseline;
    ranges.push_back(range_of(of_case));
    for (std::size_t run = 0; run < of_case.size(); ++run)
      errors[run].push_back(error_within_runs({of_case[run]}).value_or(0));
  }
  // A standard error is itself random, so the median run's 90th percentile is the least that is planned for.
  std::vector<double> upper(errors.size());
  std::ranges::transform(errors, upper.begin(), [](const auto& run) { return quantile(run.second, 0.9); });
  const double least = std::max(median(upper), least_error), ratio = critical_value(pairs.size()) + z_90;
  for (const Pair& pair : pairs)
    calibration.cases.push_back(calibrate_case(pair, rounds_of(pair).baseline, least, ratio, threshold));
  std::ranges::stable_sort(calibration.cases, {}, [](const auto& each) { return -each.across_runs.change; });
  calibration.drift = median(ranges);
  compare_each_run(calibration, runs);
  return calibration;
}

std::string format_calibration(const Calibration& calibration, const Screen& screen) {
  Table table{};
  for (const char* title : {"round noise", "run noise", "in one run", "rounds", "across runs", "rounds"})
    table.columns.emplace_back(title, Align::right);
  table.columns.emplace_back("case", ColumnRole::id);
  table.columns.emplace_back("platform", ColumnRole::label);
  const auto rounds = [](const Resolution& each) {
    return each.rounds_needed ? fmt::to_string(*each.rounds_needed) : "never";
  };
  std::vector<const Case*> cases;
  for (const CaseCalibration& each : calibration.cases) {
    cases.push_back(&each.pair.row().spec);
    table.rows.push_back({percent(each.round_noise), percent(each.run_noise), percent(each.in_one_run.change),
                          rounds(each.in_one_run), percent(each.across_runs.change), rounds(each.across_runs),
                          full_label_of(each.pair.row()), each.pair.platform});
  }
  std::string text = "\nWith two builds measured in one run, this machine\n";
  text += conclusion(calibration, &CaseCalibration::in_one_run);
  text += fmt::format("Against a baseline of {}, it\n", counted(calibration.runs, "run"));
  text += conclusion(calibration, &CaseCalibration::across_runs);
  text += fmt::format("A change of most cases must also exceed the drift, {}.\n", percent(calibration.drift));
  text += fmt::format(
      "Each run against the others, without --remeasure: {} in {}, {} of the verdicts inconclusive.\n",
      counted(calibration.alarms, "false alarm"), calibration.compared,
      percent(calibration.inconclusive_share));
  if (calibration.left_out > 0)
    text += fmt::format("Left out, for lack of two timed runs: {}.\n", counted(calibration.left_out, "case"));
  return format_case_table(std::move(table), cases, screen) + wrap(text, screen);
}

std::string calibration_csv(const Calibration& calibration, bool measured) {
  std::string text = csv_line({"case", "platform", "round_noise", "run_noise", "change_in_one_run",
                               "rounds_in_one_run", "change_across_runs", "rounds_across_runs", "source"});
  for (const CaseCalibration& each : calibration.cases) {
    text += csv_line({each.pair.row().id, each.pair.platform, csv_real(each.round_noise),
                      csv_real(each.run_noise), csv_real(each.in_one_run.change),
                      csv_integer(each.in_one_run.rounds_needed), csv_real(each.across_runs.change),
                      csv_integer(each.across_runs.rounds_needed), measured ? "measured" : "recorded"});
  }
  return text;
}

}  // namespace dnnsweep
