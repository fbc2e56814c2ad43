// The golden values, and checking a backend's fingerprint against them.
#pragma once

#include <string>
#include <vector>

#include "models/graph/work.hpp"
#include "suite/measure/round.hpp"

namespace dnnsweep {

struct Golden {
  Case spec;  // in the precision that the values are for, if they are for only one; otherwise in fp32
  std::int64_t params = 0;
  std::int64_t step_flops = 0;
  Fingerprint fingerprint = {};
};

/// The rows of configs/golden.csv, as it was built into the program, that apply to a precision and have
/// one rank.
const std::vector<Golden>& golden_cases(Precision precision = Precision::fp32);
/// The others. They have batch norm, which makes the result depend on the number of ranks.
const std::vector<Golden>& golden_cases_with_ranks(Precision precision = Precision::fp32);

/// The golden row of a case, or null. That of one rank serves any feed, and any number of ranks if the model
/// has no batch norm.
const Golden* find_golden(const Case& spec);
/// The values of that row that hold for the case, which must have one. A feed moves the examples of later
/// steps to other experts, so a mixture then has no `loss_after`.
Golden golden_for(const Case& spec, const Graph& graph);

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
