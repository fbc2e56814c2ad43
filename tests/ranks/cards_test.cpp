// Sweeps on several cards of one host.
#include "tests/support/fake_sweep.hpp"

namespace dnnsweep::testing {
namespace {

class Cards : public FakeSweep {
 protected:
  /// "batch:card" of each row.
  std::multiset<std::string> placed(const std::string& file = "out.csv") const {
    std::multiset<std::string> all;
    for (const Row& row : rows(file)) all.insert(fmt::format("{}:{}", row.spec[Key::batch], row.device_id));
    return all;
  }

  std::vector<std::string> column(InternedString Row::* member) const {
    std::vector<std::string> values;
    for (const Row& row : rows()) values.push_back(row.*member);
    return values;
  }
};

TEST_F(Cards, SpreadsTheCasesIntoOneFileAndResumesOnOthers) {
  ASSERT_EQ(run("--device all", "FAKE_CARDS=3").status, 0);
  EXPECT_THAT(column(&Row::device_id), ::testing::UnorderedElementsAre("GPU-0", "GPU-1", "GPU-2"));
  EXPECT_EQ(count_distinct(column(&Row::run_id)), 1);

  clear_log();
  ASSERT_EQ(run("--device 3,1 --resume --set 'batch=[1, 2, 3, 4, 5]'", "FAKE_CARDS=4").status, 0);
  EXPECT_THAT(rows(), SizeIs(5));
  const auto batches = logged("load", "batch"), cards = logged("load", "card");
  EXPECT_THAT(std::set(batches.begin(), batches.end()), ElementsAre(4, 5));
  EXPECT_THAT(std::set(cards.begin(), cards.end()), ElementsAre(1, 3));
}

TEST_F(Cards, KeepARowsTextAsItIs) {
  const std::string tag = R"(note==a, "b" \n é)";
  ASSERT_EQ(run("--device all --tag " + shell_word(tag), "FAKE_CARDS=2").status, 0);
  EXPECT_THAT(column(&Row::tags), ElementsAre(tag, tag, tag));
}

TEST_F(Cards, RunSideBySide) {
  // Card 0 hangs, so the other's row can only come while it does.
  scratch.run(command("--device 0,1", "FAKE_CARDS=2 FAKE_FAULT_ON_0=hang") +
              " & for _ in {1..300}; do grep -qs GPU-1 out.csv && break; sleep 0.1; done; kill $!; wait");
  EXPECT_THAT(column(&Row::device_id), ::testing::AllOf(Not(IsEmpty()), ::testing::Each("GPU-1")));
}

TEST_F(Cards, EachDeviceRetriesOnlyTheCardThatFailed) {
  EXPECT_EQ(run("--each-device --set batch=1", "FAKE_CARDS=3 FAKE_FAULT_ON_1=crash").status, 1);
  EXPECT_THAT(statuses(), ::testing::UnorderedElementsAre("ok", "crashed", "ok"));
  clear_log();
  EXPECT_EQ(run("--each-device --set batch=1 --retry-failed", "FAKE_CARDS=3").status, 0);
  EXPECT_THAT(logged("load", "card"), ElementsAre(1, 1, 1));
  EXPECT_THAT(placed(), ElementsAre("1:GPU-0", "1:GPU-1", "1:GPU-2"));
}

TEST_F(Cards, AreToldApartInMergeCompareAndReport) {
  ASSERT_EQ(run("--each-device", "FAKE_CARDS=2").status, 0);
  scratch.run("mv out.csv old.csv");
  ASSERT_EQ(run("--each-device", "FAKE_CARDS=2 FAKE_STEP_MS_ON_1=2").status, 0);
  EXPECT_EQ(scratch.run("dnnsweep merge out.csv -o merged.csv").status, 0);
  EXPECT_EQ(placed("merged.csv"), placed());

  const std::string nights = scratch.run("dnnsweep compare old.csv out.csv -o - | grep slower").out;
  EXPECT_THAT(nights, ::testing::AllOf(HasSubstr("GPU-1"), Not(HasSubstr("GPU-0"))));
  EXPECT_EQ(
      scratch.run("dnnsweep compare out.csv --base device_id=GPU-0 --new device_id=GPU-1 --gate").status, 1);
  EXPECT_THAT(scratch.run("dnnsweep report out.csv -o page.html").out,
              ::testing::ContainsRegex("GPU-0 is faster than .*GPU-1|GPU-1 is slower than .*GPU-0"));
}

TEST_F(Cards, RefusesABadList) {
  EXPECT_THAT(run("--device 0,0", "FAKE_CARDS=2").err, HasSubstr("distinct cards"));
  const Outcome missing = run("--device 0,2", "FAKE_CARDS=2");
  EXPECT_EQ(missing.status, 2);
  EXPECT_THAT(missing.err, HasSubstr("no such card"));
  EXPECT_THAT(run("--device all", "FAKE_CARDS=3 FAKE_UNAVAILABLE_ON_1=broken").err,
              HasSubstr("device 1: broken"));
}

}  // namespace
}  // namespace dnnsweep::testing
