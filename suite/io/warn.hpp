#pragma once

#include <functional>
#include <string>

namespace dnnsweep {

/// Receives a warning for the user. Only suite/cli prints, so the other folders pass warnings to one of
/// these.
using Warn = std::function<void(const std::string&)>;

}  // namespace dnnsweep
