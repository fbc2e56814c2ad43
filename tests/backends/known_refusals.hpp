// What the backends are known not to support. In a test, any other `unsupported` is a failure.
#pragma once

#include <string>

#include "backends/worker/protocol.hpp"

namespace dnnsweep::testing {

struct Refusal {
  std::string backend;
  Description description;
  Precision precision = Precision::fp32;
  std::string test;  // an op table's entry with its mode, or a golden case's id
  std::string message;
};

bool is_known(const Refusal& refusal);

}  // namespace dnnsweep::testing
