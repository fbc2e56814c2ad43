// Which precisions each backend runs, for `info`.
#pragma once

#include <span>

#include "suite/io/screen.hpp"
#include "suite/workers/platform.hpp"

namespace dnnsweep {

/// A row for each platform, and then the workers' reasons and limits, one a line.
std::string format_precision_table(std::span<const Platform> platforms, const Screen& screen);

}  // namespace dnnsweep
