// The numbers that the charts are drawn from, for all platforms and without sampling.
#pragma once

#include <map>

#include "suite/analysis/sensitivity.hpp"
#include "suite/results/profile.hpp"

namespace dnnsweep::analysis {

/// CSV text by file name. A table without rows is left out.
std::map<std::string, std::string> data_files(const Study& study, std::span<const Sensitivity> fits,
                                              std::span<const Profile> profiles);

}  // namespace dnnsweep::analysis
