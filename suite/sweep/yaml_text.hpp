// Valid YAML and JSON that yaml-cpp refuses, rewritten so that it reads them.
#pragma once

#include <string>

namespace dnnsweep {

/// Line numbers do not change. Tabs that only indent a blank line or a comment become spaces. In JSON all
/// tabs do, and a surrogate pair becomes one YAML escape.
std::string prepare_yaml(std::string text);

}  // namespace dnnsweep
