// The `plan` command: a sweep's cases with their work, and nothing measured.
#pragma once

#include "suite/cli/request.hpp"

namespace dnnsweep {

/// Prints a table, or writes CSV to `output` if that is named; then a summary. Throws InputError.
void plan_sweep(const SweepRequest& request, const std::string& output);

}  // namespace dnnsweep
