#include "suite/compare/metric.hpp"

#include "suite/compare/unpaired.hpp"

namespace dnnsweep {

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

void convert_rounds(std::vector<double>& rounds, const Row& row, Metric metric) {
  constexpr double millions_of_ms_per_hour = 3.6;
  double factor = 1;
  if (metric == Metric::energy) factor = row.joules_per_step.value() / estimate_time({{0, rounds}});
  if (metric == Metric::cost) factor = row.price_per_hour.value() / millions_of_ms_per_hour;
  for (double& round : rounds) round *= factor / static_cast<double>(row.spec[Key::batch]);
}

}  // namespace dnnsweep
