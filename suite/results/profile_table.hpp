// A profile for people.
#pragma once

#include "suite/io/cell_order.hpp"
#include "suite/results/profile.hpp"

namespace dnnsweep {

/// Which of a profile's operations are listed, and how.
struct ProfileView {
  std::vector<SortKey> sort = {};  // of profile_columns(); empty: in the order of the step
  std::size_t top = SIZE_MAX;
  bool benchdnn = false;
};

/// The operations with their kernels, their sums by kind, and how their total compares with an unprofiled
/// step.
std::string format_profile(const Profile& profile, const Screen& screen = {}, const ProfileView& view = {});

}  // namespace dnnsweep
