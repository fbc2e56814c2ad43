// ParaDnn's JSON results of fully connected models, as rows.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "suite/results/row.hpp"

namespace dnnsweep::analysis {

/// What the files do not state. For tpu-v2, tpu-v3 and v100, anything absent is as in ParaDnn's paper.
struct PublishedPlatform {
  std::string name;
  std::string precision = {};
  std::optional<double> peak_tflops_per_s = {};
  std::optional<double> bandwidth_gb_per_s = {};
};

/// The timed jobs, then the others. Only the examples per second are imported: the work is counted from our
/// graph. Throws InputError.
std::vector<Row> import_paradnn(const std::string& path, const PublishedPlatform& platform);

}  // namespace dnnsweep::analysis
