#pragma once

#include <nlohmann/json_fwd.hpp>

#include "suite/analysis/sensitivity.hpp"
#include "suite/results/profile.hpp"

namespace dnnsweep::analysis {

/// What page/data.js reads. Long lists go column by column, to keep the page small.
nlohmann::json chart_data(const Study& study, std::span<const Sensitivity> fits,
                          std::span<const Profile> profiles);

}  // namespace dnnsweep::analysis
