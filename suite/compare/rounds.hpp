// What a comparison observes: the time, the energy or the cost of an example in each round.
#pragma once

#include <vector>

#include "suite/compare/join.hpp"

namespace dnnsweep {

enum class Metric { time, energy, cost };
constexpr auto names(Metric) { return name_list("time", "energy", "cost"); }

/// Whether a timed row has what the metric needs.
bool has_metric(const Row& row, Metric metric);
/// What a row lacks that has not, and what to do about it.
std::string_view remedy_for(Metric metric);
/// Such as "J/example".
std::string_view unit_of(Metric metric);

/// One case in one run: a value for each round, in ascending order.
using Rounds = std::vector<double>;
using Runs = std::vector<Rounds>;

struct PairRounds {
  Runs baseline;
  Runs candidate;
};

/// Of the `ok` rows, which must have the metric. All use the same column: `round_ms_min` if all have it, or
/// else `round_ms`, or else `step_ms` as a single round.
PairRounds rounds_of(const Pair& pair, Metric metric = Metric::time);

/// The median of all samples lies between the medians of the rounds, unless the row was edited. `step_ms` is
/// then believed, and the rounds are scaled to it.
bool contradicts_rounds(const Row& row);

}  // namespace dnnsweep
