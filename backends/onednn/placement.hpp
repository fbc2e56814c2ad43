// Pins each OpenMP thread to its own core, and verifies the pinning.
#pragma once

#include "backends/worker/protocol.hpp"

namespace dnnsweep::onednn {

/// Whether the worker replaces or removes this environment variable, as it would change the case's precision
/// or its placement.
bool is_overruled(std::string_view variable);

/// Whether OpenMP keeps the threads that a smaller team leaves out. LLVM's runtime does, and GCC's ends them.
bool runtime_keeps_spare_threads();

/// OpenMP pins every thread that it starts only if that is set in the environment when it is loaded. So this
/// sets the environment for `placement`, and starts the program again with `argument`.
[[noreturn]] void restart_placed(const Placement& placement, const char* argument);

/// Starts the OpenMP threads. Throws with the cause unless they are as many as `placement` says, and each is
/// bound to its core alone.
void start_threads(const Placement& placement);

}  // namespace dnnsweep::onednn
