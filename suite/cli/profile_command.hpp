// What `dnnsweep profile` does.
#pragma once

#include "suite/cli/request.hpp"

namespace dnnsweep {

/// Prints a table for each case on each platform, and adds it to the CSV file `output` if that is not empty.
/// As with a run, gives false if a case failed or none was profiled. Throws InputError.
bool profile_sweep(const SweepRequest& request, const std::string& output);

}  // namespace dnnsweep
