// The baseline's own build of a backend, which is re-measured beside a possible regression.
#pragma once

#include <string>

#include "suite/compare/pairs.hpp"

namespace dnnsweep {

/// The label of the baseline's build among the backends, beside the candidate's `label`.
inline std::string label_of_baseline_build(const std::string& label) { return label + ".base"; }

/// Why the build does not represent the pair's baseline; empty if it does.
std::string why_baseline_build_is_unusable(const Pair& pair);
bool has_usable_baseline_build(const Pair& pair);

}  // namespace dnnsweep
