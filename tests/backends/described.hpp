// A worker's description when it is started in a given environment.
#pragma once

#include <fmt/format.h>

#include "suite/workers/worker.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep::testing {

/// `program` is relative to the build folder, and `variables` are assignments for a shell.
inline Description described(const std::string& program, const std::string& variables,
                             const Placement& placement = {}) {
  const Scratch scratch;
  // ASan refuses to start after a preloaded library unless it is told not to check.
  const auto script = scratch.write(
      "worker", fmt::format("#!/bin/sh\nexec env ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 {} {}\n",
                            variables, shell_word(build_dir() / program)));
  std::filesystem::permissions(script, std::filesystem::perms::owner_all);
  return Worker({"worker", script}, placement, Seconds(300)).description();
}

/// The variables with which the suite selects a library.
inline std::string selecting(const std::filesystem::path& library) {
  return fmt::format("DNNSWEEP_LIBRARY={0} LD_PRELOAD={0}", shell_word(library));
}

}  // namespace dnnsweep::testing
