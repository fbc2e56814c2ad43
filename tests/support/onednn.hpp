// The oneDNN backend is not built on Arm, nor where the library is missing.
#pragma once

#include <gtest/gtest.h>

#include "tests/support/command.hpp"

/// For a test's body or its SetUp().
#define SKIP_WITHOUT_ONEDNN()                                                                   \
  if (!std::filesystem::exists(dnnsweep::testing::build_dir() / "bin/dnnsweep-backend-onednn")) \
  GTEST_SKIP() << "the onednn backend is not built"
