// The operations that differ between two profiles of a case.
#pragma once

#include "suite/compare/selector.hpp"

namespace dnnsweep {

/// Like a Pair. One side may be null.
struct ProfilePair {
  std::string id;
  std::string platform;
  std::string short_name;
  const Profile* baseline;
  const Profile* candidate;
};

/// As select_and_join(). Throws InputError, also if no case is on both sides.
std::vector<ProfilePair> join_profiles(std::span<const InputFile> files, const Selection& selection);

struct OperationChange {
  const ProfilePair* pair;
  const Operation* baseline = nullptr;  // one of the two is null if that side fused it away
  const Operation* candidate = nullptr;

  const Operation& either() const { return candidate ? *candidate : *baseline; }
  /// Above 0 where the candidate is slower.
  double loss_ms() const { return (candidate ? candidate->time_ms : 0) - (baseline ? baseline->time_ms : 0); }
};

/// Of the pairs that have a profile on both sides, the largest loss first. An operation has changed if it has
/// another kernel, or if its time has changed by more than `threshold` and by a thousandth of the step.
std::vector<OperationChange> changed_operations(std::span<const ProfilePair> pairs, double threshold);

}  // namespace dnnsweep
