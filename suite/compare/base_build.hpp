// BASE's own build of a backend, measured beside a suspect to show what the machine makes of it now.
#pragma once

#include <string>

#include "suite/compare/pairs.hpp"

namespace dnnsweep {

/// What BASE's build is called among the backends, beside NEW's `label`.
inline std::string label_of_base_build(const std::string& label) { return label + ".base"; }

/// Why the pair's BASE build cannot stand for BASE, or else nothing.
std::string objection_to_base_build(const Pair& pair);
bool has_sound_base_build(const Pair& pair);

/// Judges by the turns with BASE's build, unless the case is slower `by_baseline` while its controls are
/// not: that is no neighbour's doing, even if it slows both builds.
Change judge_with_base_build(const Pair& pair, const Change& by_baseline, double threshold,
                             std::size_t cases);

}  // namespace dnnsweep
