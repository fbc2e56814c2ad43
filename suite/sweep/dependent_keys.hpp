// Keys that a case has only with another, as `active_experts` with `experts`.
#pragma once

#include "suite/sweep/sweep.hpp"

namespace dnnsweep {

/// Throws InputError if `section` gives such a key, and no case of the `sweeps` that it applies to would have
/// it. The `overrides` may turn the other key off, also with `from`.
void check_dependent_keys(const Yaml& section, std::span<const Sweep> sweeps, const Yaml& overrides);

}  // namespace dnnsweep
