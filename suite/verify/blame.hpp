// Finding the op that a fault points to.
#pragma once

#include <set>

#include "suite/verify/faults.hpp"

namespace dnnsweep::verify {

/// A wrong output points to its own node. A wrong gradient or loss may come from several, of which those with
/// an op that has passed before, and is among the `trusted`, are the least likely.
std::string blame(const Graph& graph, const Fault& fault, const std::set<std::string_view>& trusted = {});

}  // namespace dnnsweep::verify
