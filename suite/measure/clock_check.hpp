// Checking the times that a worker reports against the suite's clock.
#pragma once

#include <span>

#include "suite/measure/samples.hpp"

namespace dnnsweep {

/// Throws CaseError with `failed` if the worker reports far more time than passed, or far less. Longer runs
/// tell too little time from a slow round trip. A sample that alone falls far short is replaced with a new
/// one. The samples all have the same number of steps.
void check_clock(Worker& worker, std::span<Timing> samples);

}  // namespace dnnsweep
