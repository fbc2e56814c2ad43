// Checking the times that a worker reports against the suite's clock.
#pragma once

#include <span>
#include <string>

#include "suite/measure/samples.hpp"

namespace dnnsweep {

/// Gives a note if the worker reports far too little or far too much time, and otherwise nothing. Samples
/// that suggest too little are verified with a few longer runs. They all have the same number of steps.
std::string check_clock(Worker& worker, std::span<const Timing> samples);

}  // namespace dnnsweep
