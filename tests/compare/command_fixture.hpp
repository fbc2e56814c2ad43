// A scratch folder with a small sweep for the fake worker.
#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/support/command.hpp"

namespace dnnsweep::testing {

class CompareCommand : public ::testing::Test {
 protected:
  CompareCommand() {
    folder_.write("sweep.yaml", R"(backends: [fake=fake-worker]
threads: 1
measure: {repeats: 1, warmup: 1ms, sample_time: 1ms}
sweeps: [{model: fc, layers: 1, nodes: 8, input: 8, output: 8, batch: [2, 4, 8]}]
)");
  }

  /// `steering` is variables of the fake worker.
  void measure(const std::string& file, const std::string& steering = "", const std::string& options = "") {
    const Outcome outcome =
        folder_.run(fmt::format("{} dnnsweep run sweep.yaml -o {} {}", steering, file, options));
    ASSERT_LE(outcome.status, 1) << outcome.err;
  }

  /// Standard output, then standard error.
  std::string expect(int status, const std::string& command) {
    const Outcome outcome = folder_.run(command);
    EXPECT_EQ(outcome.status, status) << command << '\n' << outcome.out << outcome.err;
    return outcome.out + outcome.err;
  }

  void write_worker(const std::string& name, const std::string& steering) {
    const auto path = folder_.write(name, fmt::format("#!/bin/sh\n{} exec fake-worker\n", steering));
    permissions(path, std::filesystem::perms::owner_all);
  }

  static std::string script(const std::string& name) {
    return "DNNSWEEP=dnnsweep " + shell_word(source_dir() / "scripts" / name);
  }

  Scratch folder_;
};

}  // namespace dnnsweep::testing
