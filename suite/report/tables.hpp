// The page's tables, as lists of objects whose members page/page.html shows.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "suite/analysis/study.hpp"

namespace dnnsweep::analysis {

/// A, B, ... Z, A2, B2, ...: how charts refer to a platform where its name does not fit.
std::string platform_letter(std::size_t platform);

nlohmann::json platform_table(const Study& study);

/// The most common messages of each platform and status, for untimed and timed rows.
nlohmann::json message_table(const Study& study);

}  // namespace dnnsweep::analysis
