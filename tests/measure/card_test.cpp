// Only one worker at a time holds a card. The fake worker's card is a file that it locks.
#include "tests/support/fake_sweep.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;

class OneCard : public FakeSweep {
 protected:
  const std::string on_card = "FAKE_GPU=1 FAKE_REUSABLE=1 FAKE_CARD=card ";
  const std::string two_backends = " --backend a=fake-worker --backend b=fake-worker ";
};

TEST_F(OneCard, CannotBeOpenedWhileItIsHeld) {
  const Outcome outcome = scratch.run(on_card + "flock card dnnsweep info --backend a=fake-worker");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, HasSubstr("the card is busy"));
}

TEST_F(OneCard, ServesSeveralBackendsInARun) {
  const Outcome outcome = run(two_backends + "--backend c=fake-worker --set rounds=2", on_card);
  EXPECT_THAT(statuses(), AllOf(SizeIs(9), Each("ok"))) << outcome.err;
  for (const Row& row : rows()) EXPECT_EQ(row.peak_gflops_per_s, 100);
}

TEST_F(OneCard, IsReleasedByAWorkersChildrenToo) {
  const Outcome outcome = run(two_backends + "--set rounds=1", on_card + "FAKE_CHILD=children");
  EXPECT_THAT(statuses(), AllOf(SizeIs(6), Each("ok"))) << outcome.err;
}

TEST_F(OneCard, IsKeptUntilAnotherBackendNeedsIt) {
  ASSERT_EQ(run(two_backends + "--set rounds=1", on_card).status, 0);
  EXPECT_EQ(count_distinct(logged("load", "pid")), 4) << "the order is a, b b, a a, b";
}

TEST_F(OneCard, IsNotTakenAwayForABackendOnTheCpu) {
  wrap_worker("export " + on_card);
  ASSERT_EQ(run("--backend gpu=./worker --backend cpu=fake-worker --set rounds=1", "FAKE_REUSABLE=1").status,
            0);
  EXPECT_EQ(count_distinct(logged("load", "pid")), 2);
}

TEST_F(OneCard, ServesSeveralBackendsInTheOtherCommands) {
  for (const char* command : {"info", "check --model fc", "profile sweep.yaml"}) {
    clear_log();
    const Outcome outcome = scratch.run(on_card + "FAKE_LOG=log dnnsweep " + command + two_backends);
    EXPECT_THAT(outcome.out + outcome.err, Not(HasSubstr("busy"))) << command;
    EXPECT_GE(requests("describe").size(), 2) << command;
  }
}

TEST_F(OneCard, ServesBothBuildsInARemeasurement) {
  ASSERT_EQ(run("", on_card).status, 0);
  ASSERT_EQ(scratch.run("mv out.csv base.csv").status, 0);
  ASSERT_EQ(run("", on_card + "FAKE_STEP_MS_2=1.5").status, 0);
  clear_log();
  const Outcome outcome =
      scratch.run(on_card +
                  "FAKE_LOG=log dnnsweep compare base.csv out.csv --gate --remeasure --patience 0 --rounds 3 "
                  "--backend fake=fake-worker --base-backend fake=fake-worker");
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("interleaved with BASE's build"));
}

}  // namespace
}  // namespace dnnsweep::testing
