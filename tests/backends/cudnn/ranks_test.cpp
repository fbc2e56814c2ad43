// NCCL's calls and fed batches, on the mock.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/backends/cudnn/start_mock.hpp"
#include "tests/support/mpi.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Outcome on_mock(const std::string& switches, const std::string& command, const std::string& variants = "") {
  return Scratch().run(fmt::format(
      "DNNSWEEP_NCCL={} DNNSWEEP_CUDNN_VARIANTS={} DNNSWEEP_MOCK={} dnnsweep {} --backend mock=cudnn-mock",
      shell_word(build_dir() / "tests/lib/nccl/libnccl.so.2"), shell_word(variants), switches, command));
}

void expect_agreement(const std::string& switches, const std::string& options,
                      const std::string& variants = "") {
  const Outcome done = on_mock(switches, "check " + options, variants);
  EXPECT_EQ(done.status, 0) << done.err;
  EXPECT_THAT(done.out, HasSubstr("passed, 0 failed, 0 skipped")) << options;
}

TEST(MockRanks, AgreeWithTheGoldenValues) {
  SKIP_WITHOUT_MPI();
  expect_agreement("cards=2", "--ranks 2 --feed overlapped --model fc,cnn,rnn --precision fp32,bf16");
}

TEST(MockRanks, TakeTheirSharesOfTheChoiceOfExperts) {
  SKIP_WITHOUT_MPI();
  expect_agreement("cards=2", "--ranks 2 --model llama --precision bf16");
}

TEST(MockRanks, SlowAgreeInEveryCaseAndWithoutVariants) {
  SKIP_WITHOUT_MPI();
  expect_agreement("cards=3", "--ranks 2 --precision fp32,fp16");
  expect_agreement("cards=3", "--ranks 3");
  expect_agreement("cards=2", "--ranks 2 --model fc,cnn,rnn", "none");
}

TEST(MockRanks, AWrongReductionIsCaught) {
  SKIP_WITHOUT_MPI();
  for (const auto& [fault, sign] : {std::pair("no-reduction", "differ after step 3"),
                                    {"skip-last-bucket", "grad_norm is"},
                                    {"mean-reduction", "grad_norm is"}}) {
    const Outcome done = on_mock(fmt::format("cards=2,{}", fault), "check --ranks 2 --model cnn");
    EXPECT_THAT(done.out, ::testing::AllOf(HasSubstr("0 passed, 1 failed"), HasSubstr(sign))) << fault;
  }
}

TEST(MockRanks, NeedACardEach) {
  SKIP_WITHOUT_MPI();
  EXPECT_THAT(on_mock("cards=1", "check --ranks 2 --model cnn").out, HasSubstr("2 ranks need a card each"));
}

/// A rank whose step cannot be captured says so in a note, so no note means one CUDA graph.
TEST(MockRanks, ReduceInBucketsWithinOneCudaGraph) {
  SKIP_WITHOUT_MPI();
  setenv("DNNSWEEP_NCCL", (build_dir() / "tests/lib/nccl/libnccl.so.2").c_str(), 1);
  setenv("PATH", fmt::format("{}/bin:{}", build_dir().string(), std::getenv("PATH")).c_str(), 1);
  setenv("DNNSWEEP_MOCK", "cards=2", 1);
  setenv("DNNSWEEP_CUDNN_VARIANTS", "", 1);
  Worker worker({"mock", build_dir() / "tests/bin/cudnn-mock"}, Launch{.ranks = 2, .devices = {"0", "1"}},
                Seconds(300));
  const Loaded loaded = worker.load(
      build_graph(case_of("fc/layers=4/nodes=200/input=200/output=8/batch=4/ranks=2/feed=overlapped")));
  EXPECT_THAT(loaded.notes, ::testing::IsEmpty());
  EXPECT_EQ(loaded.collectives, "NCCL 2.28.3");
  EXPECT_EQ(std::ranges::count(loaded.kernels, "nccl:allreduce"), 4);
  for (const Portion portion : {Portion::step, Portion::without_feed, Portion::feed, Portion::reductions}) {
    worker.run(2, portion);
    EXPECT_EQ(worker.weights_digests().at(0), worker.weights_digests().at(1));
  }
  worker.run(1, Portion::without_reductions);
  EXPECT_NE(worker.weights_digests().at(0), worker.weights_digests().at(1));
}

TEST(MockFeed, AgreesWithTheGoldenValues) {
  for (const char* feed : {"serial", "overlapped"})
    expect_agreement("cards=1",
                     fmt::format("--feed {} --ranks 1 --model fc,llama --precision fp32,bf16,int8", feed));
}

TEST(MockFeed, TakesThreeBatchesInTurn) {
  for (const std::string feed : {"serial", "overlapped"}) {
    Worker worker = start_mock();
    worker.load(build_graph(case_of("fc/layers=1/nodes=8/input=8/output=5/batch=4/infer/feed=" + feed)));
    std::vector<Checksum> steps;
    for (int step = 0; step < 4; ++step) {
      worker.run(1);
      steps.push_back(worker.loss().checksum);
    }
    EXPECT_EQ(std::set(steps.begin(), steps.end()).size(), 3) << feed;
    EXPECT_EQ(steps[3], steps[0]) << feed;
  }
}

/// Without variants, the copy is the only work on a side stream.
TEST(MockFeed, ABatchThatIsReadBeforeItsCopyHasEndedIsCaught) {
  EXPECT_THAT(on_mock("early-read", "check --feed overlapped --model fc", "none").out,
              HasSubstr("\n0 passed"));
  EXPECT_THAT(on_mock("early-read", "check --feed serial --model fc", "none").out, Not(HasSubstr("FAILED")));
}

}  // namespace
}  // namespace dnnsweep::testing
