// Measuring the cases of existing rows again, as `compare --remeasure` does.
#pragma once

#include <string>
#include <vector>

#include "suite/io/quantity.hpp"
#include "suite/results/row.hpp"

namespace dnnsweep {

/// What re-measuring needs and rows do not record.
struct RemeasureSetup {
  std::vector<std::string> backends;         // LABEL=PATH, for those that are not found by name
  std::vector<std::string> baseline_builds;  // the same, but one that cannot run gives failed rows
  std::vector<int> cores;
  std::string device;
};

/// A new row for each, on its own platform and with the first row's method. Samples that would be shorter
/// than `least_sample_time` are joined into fewer of that length. Throws InputError.
std::vector<Row> measure_like(const std::vector<const Row*>& rows, int rounds, Seconds least_sample_time,
                              const RemeasureSetup& setup);

}  // namespace dnnsweep
