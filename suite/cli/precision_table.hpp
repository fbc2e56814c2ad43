// Which precisions each backend runs, for `info`.
#pragma once

#include <span>

#include "suite/io/screen.hpp"
#include "suite/workers/platform.hpp"

namespace dnnsweep {

/// A row for each platform, and then each one's reasons and limits.
std::string format_precision_table(std::span<const Platform> platforms, const Screen& screen);

}  // namespace dnnsweep
