// A backend and a precision, as the parameter of an op test.
#pragma once

#include <gtest/gtest.h>

#include "tests/backends/known_refusals.hpp"
#include "tests/backends/subject.hpp"

namespace dnnsweep::testing {

struct Target {
  std::string backend;
  Precision precision = Precision::fp32;

  friend std::ostream& operator<<(std::ostream& out, const Target& target) {
    return out << target.backend << '_' << name_of(target.precision);
  }
};

inline bool is_known_refusal(const CaseError& error, const Target& target, Subject& subject,
                             const std::string& test) {
  return error.status == Status::unsupported &&
         is_known({target.backend, subject.worker().description(), target.precision, test, error.what()});
}

/// Whether the backend cannot run here, and need not.
inline bool may_skip(const Target& target, Subject& subject) {
  const std::string& name = target.backend;
  const bool optional =
      !subject.built() || name.starts_with("cudnn") || name.starts_with("torch") || name == "jax";
  return optional && !subject.unavailable().empty();
}

inline auto targets(const std::vector<std::string>& backends, const std::vector<Precision>& precisions) {
  std::vector<Target> all;
  for (const std::string& backend : backends) {
    for (const Precision precision : precisions) all.push_back({backend, precision});
  }
  return ::testing::ValuesIn(all);
}

inline constexpr ::testing::PrintToStringParamName target_name;

}  // namespace dnnsweep::testing
