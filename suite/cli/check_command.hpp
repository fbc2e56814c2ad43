// The `check` command: backends held to the golden values.
#pragma once

#include "suite/cli/request.hpp"

namespace dnnsweep {

/// As typed. An empty list of models or cases stands for all.
struct CheckRequest {
  PlatformRequest platforms;
  std::vector<std::string> precisions;  // empty: that of each case id, or else fp32
  std::vector<std::string> models;
  std::vector<std::string> case_ids;
};

/// Prints a table. Gives whether a case passed and none failed. Throws InputError.
bool check_backends(const CheckRequest& request);

}  // namespace dnnsweep
