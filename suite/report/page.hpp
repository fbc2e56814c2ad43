#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace dnnsweep {

/// Fills page/page.html with `text`, escaped, and adds the style, Plotly, the scripts and their data.
std::string render_page(const nlohmann::json& text, nlohmann::json charts);

}  // namespace dnnsweep
