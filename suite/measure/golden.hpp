// The golden values, and checking a backend's fingerprint against them.
#pragma once

#include <string>
#include <vector>

#include "models/graph/work.hpp"
#include "suite/measure/round.hpp"

namespace dnnsweep {

struct Golden {
  Case spec;  // in fp32; the values apply to every precision
  std::int64_t params = 0;
  std::int64_t step_flops = 0;
  Fingerprint fingerprint = {};
};

/// configs/golden.csv, as it was built into the program.
const std::vector<Golden>& golden_cases();

struct Agreement {
  // Relative errors. The drop is loss - loss_after.
  double loss_error = 0;
  std::optional<double> grad_norm_error = {};
  std::optional<double> drop_error = {};
  std::optional<double> checksum_distance = {};  // absent if the worker gave no checksum
  std::vector<std::string> faults = {};          // empty if it agrees
};

Agreement judge(const Golden& golden, Precision precision, const Work& work, const Fingerprint& found);

}  // namespace dnnsweep
