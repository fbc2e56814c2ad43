// A build may have no MPI.
#pragma once

#include <gtest/gtest.h>

#include "tests/support/command.hpp"

namespace dnnsweep::testing {

/// Makes ./worker, the oneDNN worker on a host that has its Slurm node's name. The nodes of with_slurm.sh are
/// all this host, so their ranks would otherwise be refused for sharing cores.
inline void write_worker_of_a_slurm_node(const Scratch& scratch) {
  permissions(scratch.write("worker", R"sh(#!/bin/sh
    [ -z "$DNNSWEEP_RANK" ] || DNNSWEEP_RANK=$(echo "$DNNSWEEP_RANK" | sed "s/\"host\":\"[^\"]*/&-$SLURMD_NODENAME/")
    exec dnnsweep-backend-onednn)sh"),
              std::filesystem::perms::owner_all);
}

}  // namespace dnnsweep::testing

/// For a test's body or its SetUp().
#define SKIP_WITHOUT_MPI()                                                               \
  if (!std::filesystem::exists(dnnsweep::testing::build_dir() / "lib/dnnsweep/mpiexec")) \
  GTEST_SKIP() << "the build has no MPI"
