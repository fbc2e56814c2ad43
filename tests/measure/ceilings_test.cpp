// Ceilings that were measured under interference are measured again.
#include "suite/measure/record.hpp"
#include "suite/workers/machine.hpp"
#include "tests/support/fake_sweep.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::Each;
using ::testing::Field;

TEST(Notes, HigherCeilingsRemoveTheirOwnAndNoOthers) {
  Row row;
  row.spec = Case::from_id("fc/layers=1/nodes=4/input=4/output=4/batch=1");
  row.step_ms = 1;
  row.step_flops = row.step_bytes = 1'000'000;
  add_note(row, "first");
  set_ceilings(row, Ceilings{1e8, 1e8});
  for (int i = 0; i < 2; ++i) add_note(row, "last");
  EXPECT_THAT(row.message,
              ::testing::MatchesRegex("first; above the measured peak[^;]*; above the memory[^;]*; last"));
  set_ceilings(row, Ceilings{1e10, 1e10});
  EXPECT_EQ(row.message, "first; last");
}

class NoisyCeilings : public FakeSweep {
 protected:
  /// `variables` hold for the workers that start before the ceilings have been measured.
  void noisy_at_first(const std::string& variables) const {
    wrap_worker(fmt::format(R"(grep -qs '"ceilings"' log || export {})", variables));
  }

  /// At batch 1 it fits a card's caches, and at this batch it is far larger.
  const std::string small_then_large =
      "--backend fake=./worker --set rounds=1 --set input=1000 --set batch=[1,1000000] --set mode=infer";
  const std::string card =
      "FAKE_GPU=1 FAKE_STEP_MS=0.0001 FAKE_STEP_MS_1000000=100 FAKE_PEAK_GFLOPS=1000 FAKE_BANDWIDTH_GB=1000";
};

TEST_F(NoisyCeilings, ALargeCaseAboveTheBandwidthCorrectsItInTheEarlierRowsToo) {
  noisy_at_first("FAKE_BANDWIDTH_GB=17");
  ASSERT_EQ(run(small_then_large, card).status, 0);
  EXPECT_THAT(requests("ceilings"), SizeIs(2));
  ASSERT_THAT(rows(), SizeIs(2));
  EXPECT_THAT(rows(), Each(Field(&Row::bandwidth_gb_per_s, 1000)));
  EXPECT_THAT(rows(), Each(Field(&Row::message, "the worker is a mock, and its times are made up")));
  EXPECT_EQ(rows()[1].bound, "compute");
}

TEST_F(NoisyCeilings, ACaseThatFitsTheCachesIsNoSignOfNoise) {
  noisy_at_first("FAKE_BANDWIDTH_GB=17");
  ASSERT_EQ(run(small_then_large + " --set batch=1", card).status, 0);
  EXPECT_THAT(requests("ceilings"), SizeIs(1));
  EXPECT_THAT(rows().at(0).message, HasSubstr("above the memory bandwidth"));
}

TEST_F(NoisyCeilings, APeakThatAnotherThreadCountContradictsIsMeasuredAgain) {
  if (this_machine().default_threads < 2) GTEST_SKIP() << "it needs two cores";
  noisy_at_first("FAKE_PEAK_GFLOPS=37");
  for (const char* threads : {"2,1", "1,2"}) {
    clear_log();
    ASSERT_EQ(run(fmt::format("--overwrite --backend fake=./worker --set rounds=1 --set batch=1 --threads {}",
                              threads))
                  .status,
              0);
    EXPECT_THAT(requests("ceilings"), SizeIs(3));
    ASSERT_THAT(rows(), SizeIs(2));
    EXPECT_THAT(rows(), Each(Field(&Row::peak_gflops_per_s, 100)));
  }
}

}  // namespace
}  // namespace dnnsweep::testing
