// What differs in how two sides were measured.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "suite/compare/comparison.hpp"
#include "suite/results/redactor.hpp"

namespace dnnsweep {

struct Difference {
  std::string column;
  std::string baseline;
  std::string candidate;
};

/// In the order of the columns. `kernels` is left out, since it belongs to the case.
std::vector<Difference> differences(const Row& baseline, const Row& candidate);

/// A line for each difference, such as "isa: avx512_core -> avx2", with the count of cases unless it is all.
/// Each column is as `redactor` shows it, unless that is null.
std::vector<std::string> describe_differences(std::span<const Finding> findings,
                                              Redactor* redactor = nullptr);

}  // namespace dnnsweep
