#pragma once

#include "suite/analysis/sensitivity.hpp"
#include "suite/results/profile.hpp"

namespace dnnsweep::analysis {

/// The few sentences that a report opens with: what was measured, who is faster, how near each platform comes
/// to its peak and why, and what a reader must be warned of.
std::vector<std::string> findings(const Study& study, std::span<const Sensitivity> fits,
                                  std::span<const Profile> profiles);

/// Such as 7 or 1,724.
std::string format_integer(std::size_t count);
/// Such as 61%, 4.2% or 0.03%.
std::string format_percent(double fraction);

}  // namespace dnnsweep::analysis
