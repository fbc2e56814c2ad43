#include "suite/compare/rounds.hpp"

#include <algorithm>

#include "suite/results/statistics.hpp"

namespace dnnsweep {
namespace {

/// A row's list of times; null means `step_ms` alone.
using Column = std::vector<double> Row::*;

bool all_have(const Pair& pair, Column column) {
  const auto has = [&](const Row* row) { return row->status != Status::ok || !(row->*column).empty(); };
  return std::ranges::all_of(pair.baseline, has) && std::ranges::all_of(pair.candidate, has);
}

Runs runs_of(const Rows& rows, Column column, Metric metric) {
  constexpr double millions_of_ms_per_hour = 3.6;
  Runs runs;
  for (const Row* row : rows) {
    if (row->status != Status::ok) continue;
    Rounds& rounds = runs.emplace_back(column ? row->*column : Rounds{row->step_ms.value()});
    std::ranges::sort(rounds);
    double factor = column && contradicts_rounds(*row) ? *row->step_ms / median(row->round_ms) : 1;
    if (metric == Metric::cost) factor *= row->price_per_hour.value() / millions_of_ms_per_hour;
    // Energy is measured once for a row, so its rounds keep only their spread.
    if (metric == Metric::energy) factor = row->joules_per_step.value() / rounds.front();
    for (double& round : rounds) round *= factor / static_cast<double>(row->spec[Key::batch]);
  }
  return runs;
}

}  // namespace

bool has_metric(const Row& row, Metric metric) {
  return metric == Metric::time || (metric == Metric::energy ? row.joules_per_step : row.price_per_hour) > 0;
}

std::string_view remedy_for(Metric metric) {
  return metric == Metric::cost
             ? "no price; give --price DEVICE=AMOUNT"
             : "no joules_per_step; see `dnnsweep info` for a CPU, and use a sample_time of 2s on a GPU";
}

std::string_view unit_of(Metric metric) {
  return name_list("ms/example", "J/example", "$/M examples").at(static_cast<std::size_t>(metric));
}

PairRounds rounds_of(const Pair& pair, Metric metric) {
  Column column = nullptr;
  if (all_have(pair, &Row::round_ms)) column = &Row::round_ms;
  if (all_have(pair, &Row::round_ms_min)) column = &Row::round_ms_min;
  return {runs_of(pair.baseline, column, metric), runs_of(pair.candidate, column, metric)};
}

bool contradicts_rounds(const Row& row) {
  if (!row.step_ms || row.round_ms.empty()) return false;
  const auto [least, most] = std::ranges::minmax(row.round_ms);
  return *row.step_ms < least * 0.99 || *row.step_ms > most * 1.01;
}

}  // namespace dnnsweep
