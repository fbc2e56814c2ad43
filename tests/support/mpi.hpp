// A build may have no MPI.
#pragma once

#include <gtest/gtest.h>

#include "tests/support/command.hpp"

/// For a test's body or its SetUp().
#define SKIP_WITHOUT_MPI()                                                               \
  if (!std::filesystem::exists(dnnsweep::testing::build_dir() / "lib/dnnsweep/mpiexec")) \
  GTEST_SKIP() << "the build has no MPI"
