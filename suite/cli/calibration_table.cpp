#include "suite/cli/calibration_table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "suite/io/words.hpp"
#include "suite/results/case_table.hpp"
#include "suite/results/statistics.hpp"

namespace dnnsweep {
namespace {

std::string percent(double fraction) { return fmt::format("{:.1f}%", 100 * fraction); }
std::string rounds_text(const Resolution& each) {
  return each.rounds_needed ? fmt::to_string(*each.rounds_needed) : "never";
}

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

std::string format_calibration(const Calibration& calibration, const Screen& screen) {
  std::vector<TableColumn> columns;
  for (const char* title : {"round noise", "run noise", "in one run", "rounds", "across runs", "rounds"}) {
    columns.emplace_back(title, Align::right);
  }
  columns.emplace_back("case", ColumnRole::id);
  columns.emplace_back("platform", ColumnRole::label);
  std::vector<Cells> rows;
  std::vector<const Case*> cases;
  rows.reserve(calibration.cases.size());
  for (const CaseCalibration& each : calibration.cases) {
    cases.push_back(&each.spec);
    rows.push_back({percent(each.round_noise), percent(each.run_noise), percent(each.in_one_run.change),
                    rounds_text(each.in_one_run), percent(each.across_runs.change),
                    rounds_text(each.across_runs), each.id, each.platform});
  }
  std::string text = "\nWith two builds measured in one run, this machine\n";
  text += conclusion(calibration, &CaseCalibration::in_one_run);
  text += fmt::format("Against a baseline of {}, it\n", counted(calibration.runs, "run"));
  text += conclusion(calibration, &CaseCalibration::across_runs);
  text += fmt::format("A change common to all cases must also exceed the drift, {}.\n",
                      percent(calibration.drift));
  text += fmt::format(
      "Each run against the others, without --remeasure: {} in {}, {} of the verdicts inconclusive.\n",
      counted(calibration.alarms, "false alarm"), calibration.runs, percent(calibration.inconclusive_share));
  if (calibration.left_out > 0) {
    text += fmt::format("Left out, for lack of two timed runs: {}.\n", counted(calibration.left_out, "case"));
  }
  return format_case_table({columns, std::move(rows)}, cases, screen) + wrap(text, screen);
}

}  // namespace dnnsweep
