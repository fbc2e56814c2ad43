// The operations that differ between two profiles of a case.
#pragma once

#include "suite/compare/pairs.hpp"

namespace dnnsweep {

struct OperationChange {
  const Pair* pair;
  const Operation* baseline = nullptr;  // one of the two is null if that side fused it away
  const Operation* candidate = nullptr;

  const Operation& either() const { return candidate ? *candidate : *baseline; }
  /// Above 0 where the candidate is slower.
  double loss_ms() const { return (candidate ? candidate->time_ms : 0) - (baseline ? baseline->time_ms : 0); }
};

/// Of the pairs that have a profile on both sides, the largest loss first. An operation has changed if it has
/// another kernel, or if its time has changed by more than `threshold` and by a thousandth of the step.
std::vector<OperationChange> changed_operations(std::span<const Pair> pairs, double threshold);

}  // namespace dnnsweep
