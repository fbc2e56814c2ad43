// The measuring that `compare` and `calibrate` do themselves.
#pragma once

#include <string>
#include <vector>

#include "suite/compare/sides.hpp"
#include "suite/workers/platform.hpp"

namespace dnnsweep {

/// What re-measuring needs and rows do not record.
struct RemeasureSetup {
  std::vector<std::string> backends;         // LABEL=PATH, for those that are not found by name
  std::vector<std::string> baseline_builds;  // the same, with labels from label_of_baseline_build
  std::vector<int> cores;
  std::string device;
};

/// Implements MeasureAgain, with the first row's method. Throws InputError where the device, library or
/// environment is not the row's: a slowdown must not be cleared by measuring something else. The baseline's
/// builds are exempt from that check, and one that cannot run gives failed rows.
std::vector<Row> measure_like(const std::vector<const Row*>& rows, int rounds, const RemeasureSetup& setup);

/// Measures the config several times, one run after the other. Progress goes to standard error.
Side measure_runs(const Config& config, std::span<const Platform> platforms, int runs);

}  // namespace dnnsweep
