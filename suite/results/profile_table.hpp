// A profile for people.
#pragma once

#include "suite/io/cell_order.hpp"
#include "suite/results/profile.hpp"

namespace dnnsweep {

/// Which of a profile's operations are listed, and how.
struct ProfileView {
  std::vector<SortKey> sort = {};  // of profile_columns(); empty: the largest first
  std::optional<int> top = {};
  bool benchdnn = false;
};

/// The listed operations with their kernels, the sums by kind, and how the total compares with an unprofiled
/// step. Without `sort` and `top`, the ten largest are listed, and all follow in the order of the step.
std::string format_profile(const Profile& profile, const Screen& screen = {}, const ProfileView& view = {});

}  // namespace dnnsweep
