// What a run exposes to the network, and what it leaves in /dev/shm.
#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "tests/support/command.hpp"

namespace dnnsweep::testing {

struct Traces {
  Outcome outcome;
  std::string open_addresses;  // beyond loopback, one on each line
  std::string files_left;
};

inline Traces watch_run(const Scratch& scratch, const std::string& command) {
  const Outcome outcome = scratch.run(
      fmt::format("{} {}", shell_word(source_dir() / "tests/ranks/watch.sh"), shell_word(command)));
  return {outcome, scratch.read("open.txt"), scratch.read("left.txt")};
}

}  // namespace dnnsweep::testing

/// For the body of a test that calls watch_run().
#define SKIP_WITHOUT_PROCESS_TOOLS()                                                     \
  if (dnnsweep::testing::Scratch().run("command -v ss && command -v pgrep").status != 0) \
  GTEST_SKIP() << "ss or pgrep is not installed"
