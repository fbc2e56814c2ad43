#pragma once

#include "suite/analysis/sensitivity.hpp"
#include "suite/results/profile.hpp"

namespace dnnsweep::analysis {

/// The few sentences that a report opens with: what was measured, which platform is faster, each platform's
/// utilisation and its main factors, and any warnings.
std::vector<std::string> findings(const Study& study, std::span<const Sensitivity> fits,
                                  std::span<const Profile> profiles);

/// Such as 7 or 1,724.
std::string format_integer(std::size_t count);
/// Such as 61%, 4.2% or 0.03%.
std::string format_percent(double fraction);

}  // namespace dnnsweep::analysis
