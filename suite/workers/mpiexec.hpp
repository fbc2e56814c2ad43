// MPI's own launcher, which starts the ranks of one host unless the user names another.
#pragma once

#include <filesystem>

#include "suite/workers/process.hpp"

namespace dnnsweep {

/// The launcher of the MPI that the workers were built with, or else the one on PATH; empty if there is none.
std::filesystem::path find_mpiexec();

/// The environment in which mpiexec starts all ranks on this host, unbound, whatever batch job it is in, and
/// in which neither it nor the ranks' libraries listen beyond loopback. Its LD_PRELOAD is for mpiexec alone.
/// It keeps its temporary files in `folder`.
Variables one_host_variables(const std::filesystem::path& folder);

}  // namespace dnnsweep
