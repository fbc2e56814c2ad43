// What all rows from other people's files have in common.
#pragma once

#include <optional>
#include <string>

#include "suite/results/row.hpp"

namespace dnnsweep {

/// What the files do not state.
struct PublishedPlatform {
  std::string name;
  std::string precision = {};
  std::optional<double> peak_tflops_per_s = {};
  std::optional<double> bandwidth_gb_per_s = {};
};

/// The fields that all of the platform's rows share, without a case. Throws InputError.
Row imported_row(const PublishedPlatform& platform);

/// Completes the row's case, and counts its work from our own graph. Throws ModelError.
void count_imported_work(Row& row);

/// Sets the time of a step and what follows from it. Throws ModelError unless a device could have taken it.
void set_imported_time(Row& row, double step_ms);

}  // namespace dnnsweep
