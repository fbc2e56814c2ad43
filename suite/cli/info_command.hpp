// The `info` command: what can run here.
#pragma once

#include "suite/cli/request.hpp"

namespace dnnsweep {

/// Prints the machine, each backend with its device or its obstacle, the presets and the models. If backends
/// are named, it prints those alone. Gives false if one that was named cannot run.
bool print_info(const PlatformRequest& request);

}  // namespace dnnsweep
