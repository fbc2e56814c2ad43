// A profile as text.
#pragma once

#include "suite/io/screen.hpp"
#include "suite/results/profile.hpp"

namespace dnnsweep {

/// The case, its operations, their sums by kind, and how their total compares with the step.
std::string format_profile(const Profile& profile, const Screen& screen = {});

}  // namespace dnnsweep
