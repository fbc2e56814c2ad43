// Several ranks and fed batches give the golden values, on every backend that runs on a CPU.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "suite/workers/machine.hpp"
#include "tests/backends/python/frameworks.hpp"
#include "tests/ranks/watched_run.hpp"
#include "tests/support/mpi.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::ContainsRegex;

class OnBackend : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_MPI();
    if (GetParam() == "onednn" ? !exists(launcher("onednn")) : is_absent(GetParam()))
      GTEST_SKIP() << GetParam() << " is not installed";
  }

  static void expect_agreement(const std::string& options) {
    const Outcome done = Scratch().run(fmt::format("dnnsweep check --backend {} {}", GetParam(), options));
    EXPECT_EQ(done.status, 0) << done.err;
    EXPECT_THAT(done.out, ContainsRegex("passed, 0 failed, 0 skipped")) << options;
  }
};

TEST_P(OnBackend, TwoRanksAgree) { expect_agreement("--ranks 2 --feed serial --model fc,cnn,rnn"); }

TEST_P(OnBackend, TwoRanksListenOnlyOnLoopbackAndLeaveNoSharedMemory) {
  SKIP_WITHOUT_PROCESS_TOOLS();
  const Scratch scratch;
  if (this_machine().default_threads < 2) GTEST_SKIP() << "two ranks need two cores";
  const Traces traces =
      watch_run(scratch, fmt::format("dnnsweep run --backend {} --case {}/ranks=2 --set rounds=1 -o out.csv",
                                     GetParam(), small_fc));
  EXPECT_EQ(traces.outcome.status, 0) << traces.outcome.err;
  EXPECT_THAT(traces.open_addresses, ::testing::IsEmpty());
  EXPECT_THAT(traces.files_left, ::testing::IsEmpty());
}

TEST_P(OnBackend, AnInterruptLeavesNoTemporaryFile) {
  if (GetParam() == "jax") GTEST_SKIP() << "its ranks are devices of one process";
  if (this_machine().default_threads < 2) GTEST_SKIP() << "two ranks need two cores";
  const Outcome left = Scratch().run(fmt::format(R"sh(mkdir tmp
    TMPDIR=$PWD/tmp dnnsweep run --backend {} --case {}/ranks=2 --set warmup=10m -q -o out.csv &
    until compgen -G 'tmp/dnnsweep-*/{}' >/dev/null; do kill -0 $! || exit; sleep 0.01; done
    kill $!; wait
    for _ in {{1..50}}; do compgen -G 'tmp/dnnsweep-*' >/dev/null || exit 0; sleep 0.1; done; exit 1)sh",
                                                 GetParam(), small_fc, GetParam() == "torch" ? "ranks" : ""));
  EXPECT_EQ(left.status, 0) << left.err;
}

TEST_P(OnBackend, TwoRanksFinishLongSamples) {
  if (this_machine().default_threads < 2) GTEST_SKIP() << "two ranks need two cores";
  const Outcome done =
      Scratch().run(fmt::format("dnnsweep run --backend {} --case {}/ranks=2 --set rounds=1 --set repeats=2 "
                                "--set sample_time=500ms -o out.csv",
                                GetParam(), small_fc));
  EXPECT_EQ(done.status, 0) << done.err;
}

TEST_P(OnBackend, SlowEveryCaseAgrees) {
  for (const char* options :
       {"--ranks 2", "--ranks 3", "--feed serial --model fc,cnn,rnn,transformer,llama,retinanet"})
    expect_agreement(options);
}

/// A rotated batch has the same loss, so only the checksums show that each step took the next one.
TEST_P(OnBackend, FeedsThreeBatchesInTurn) {
  const Graph graph = graph_of("cnn/residual/blocks=1/filters=4/image=9/output=5/batch=4/infer/feed=serial");
  Worker worker = start(GetParam());
  worker.load(graph);
  std::vector<Reading> steps;
  for (int step = 0; step < 4; ++step) {
    worker.run(1);
    steps.push_back(worker.loss());
    EXPECT_NEAR(steps.back().value, steps.front().value, 1e-5);
  }
  EXPECT_GT(checksum_distance(steps[0].checksum, steps[1].checksum), 0.01);
  EXPECT_GT(checksum_distance(steps[1].checksum, steps[2].checksum), 0.01);
  EXPECT_GT(checksum_distance(steps[2].checksum, steps[0].checksum), 0.01);
  EXPECT_EQ(steps[3].checksum, steps[0].checksum);

  EXPECT_THAT(refusal([&] { worker.load(graph_of(small_fc + "/feed=overlapped")); }),
              ContainsRegex("^unsupported: .*feed: serial"));
}

INSTANTIATE_TEST_SUITE_P(Backends, OnBackend, ::testing::Values("onednn", "torch", "jax"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace dnnsweep::testing
