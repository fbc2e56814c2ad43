// What a comparison is of: the time, the energy or the cost of an example.
#pragma once

#include <optional>

#include "suite/results/row.hpp"

namespace dnnsweep {

enum class Metric { time, energy, cost };
constexpr auto names(Metric) { return name_list("time", "energy", "cost"); }

/// Whether a timed row has what the metric needs.
bool has_metric(const Row& row, Metric metric);
/// What to do where it has not.
std::string_view remedy_for(Metric metric);
/// Such as "J/example".
std::string_view unit_of(Metric metric);

/// Turns a row's milliseconds a step, one for each round, into the metric's unit. Energy is measured once for
/// a row, so its rounds keep only their spread.
void convert_rounds(std::vector<double>& rounds, const Row& row, Metric metric);

}  // namespace dnnsweep
