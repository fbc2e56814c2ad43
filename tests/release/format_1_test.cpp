// Files that release 1.0.0 wrote still open without loss, merge, compare, report and resume.
#include <fmt/format.h>

#include "tests/release/released_files.hpp"
#include "tests/support/onednn.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;
using ::testing::SizeIs;

class Format1 : public ReleasedFiles {
 protected:
  Format1() : ReleasedFiles("format-1") {}

  const std::string run_fake = "dnnsweep run sweep.yaml --backend fake=fake-worker ";
};

TEST_F(Format1, ResultsKeepEveryCell) {
  for (const char* file : {"onednn.csv", "failures.csv", "shard-0.csv", "tiny-rate.csv"})
    expect_every_cell_kept(file);
}

TEST_F(Format1, TheConfigGivesTheSamePlan) { expect_the_same_plan(); }

TEST_F(Format1, ShardsMergeWithEachOtherAndWithNewOnes) {
  succeed("dnnsweep merge shard-0.csv shard-1.csv --config sweep.yaml -o all.csv");
  EXPECT_THAT(rows("all.csv"), SizeIs(4));
  succeed("FAKE_LIBRARY='fake 1.0 (file 0123456789ab)' " + run_fake + "--shard 1/2 -o new.csv");
  EXPECT_THAT(succeed("dnnsweep merge shard-0.csv new.csv -o mixed.csv").err, Not(HasSubstr("warning")));
  EXPECT_THAT(rows("mixed.csv"), SizeIs(4));
}

TEST_F(Format1, AnInterruptedRunResumes) {
  const std::vector<Row> before =
      parse_complete_rows("interrupted.csv", scratch.read("interrupted.csv")).rows;
  ASSERT_THAT(before, SizeIs(2));
  const Outcome resumed = succeed("FAKE_CHECKSUM=1 FAKE_LIBRARY='fake 1.0 (file 0123456789ab)' " + run_fake +
                                  "-o interrupted.csv --resume");
  EXPECT_THAT(resumed.err, Not(HasSubstr("earlier rows")));
  const std::vector<Row> after = rows("interrupted.csv");
  ASSERT_THAT(after, SizeIs(4));
  EXPECT_TRUE(after[0] == before[0] && after[1] == before[1]);
  EXPECT_THAT(after[3].checksum, SizeIs(checksum_size));
}

TEST_F(Format1, FailuresAreRetried) {
  succeed(run_fake + "-o failures.csv --retry-failed");
  EXPECT_THAT(rows("failures.csv"), AllOf(SizeIs(4), Each(Field(&Row::status, Status::ok))));
}

TEST_F(Format1, AFileWithOnlyItsHeaderCountsAsEmpty) {
  succeed("head -n 1 onednn.csv >out.csv && " + run_fake + "-o out.csv");
  EXPECT_THAT(rows("out.csv"), SizeIs(4));
}

TEST_F(Format1, AUsersColumnsWithTheNewNamesAreKept) {
  for (const char* edit :
       {"1s/$/,checksum,device_id/; 2,$s/$/,9e10,rack 7/", "1s/^/Checksum,/; 2,$s/^/9e10,/"}) {
    succeed(fmt::format("sed '{}' shard-0.csv >mine.csv && {} -o mine.csv --resume", edit, run_fake));
    const std::vector<Row> all = rows("mine.csv");
    ASSERT_THAT(all, SizeIs(4));
    EXPECT_THAT(all[0].extras, ElementsAre(Pair("user_checksum", "9e10")));
    EXPECT_EQ(all[0].device_id, std::string_view(edit).ends_with("7/") ? "rack 7" : "");
  }
}

TEST_F(Format1, AUsersColumnsWithTheNamesOfNewKeysAreKept) {
  succeed("sed '1s/$/,Tied,head_size/; 2,$s/$/,to rack 7,64/' shard-0.csv >mine.csv && " + run_fake +
          "-o mine.csv --resume");
  const std::vector<Row> all = rows("mine.csv");
  ASSERT_THAT(all, SizeIs(4));
  EXPECT_THAT(all[0].extras, ElementsAre(Pair("user_head_size", "64"), Pair("user_tied", "to rack 7")));
}

TEST_F(Format1, AUsersColumnsWithTheNamesOfNewColumnsAreKept) {
  succeed("sed '1s/$/,ranks,hosts,digest,watts/; 2,$s/$/,first,a b,9f,95.5/' shard-0.csv >mine.csv && " +
          run_fake + "-o mine.csv --resume");
  const Row row = rows("mine.csv").at(0);
  EXPECT_THAT(row.extras,
              ::testing::UnorderedElementsAre(Pair("user_ranks", "first"), Pair("user_hosts", "a b"),
                                              Pair("user_digest", "9f")));
  EXPECT_EQ(row.watts, 95.5);
}

TEST_F(Format1, ResultsAndProfilesAreShownWithTheRatesThatTheyLack) {
  const Row row = rows("onednn.csv").at(0);
  succeed(
      "dnnsweep show onednn.csv --price 3600 --top 1 -o shown.csv && dnnsweep compare profile.csv "
      "profile.csv");
  EXPECT_EQ(rows("shown.csv").at(0).examples_per_dollar, row.examples_per_s);
}

TEST_F(Format1, ResultsCompareWithNewRowsAndAreReported) {
  SKIP_WITHOUT_ONEDNN();
  succeed("dnnsweep run sweep.yaml --backend onednn -o new.csv --set rounds=1");
  succeed("dnnsweep compare onednn.csv new.csv -o verdicts.csv");
  EXPECT_THAT(column("verdicts.csv", "verdict"), AllOf(SizeIs(4), Each(Not("mismatch"))));
  EXPECT_THAT(column("verdicts.csv", "speedup"), Each(Not("")));
  succeed("dnnsweep report onednn.csv new.csv failures.csv profile.csv -o report.html");
  EXPECT_THAT(scratch.read("report.html"), AllOf(HasSubstr("as the test asked"), HasSubstr("dense_0")));
}

TEST_F(Format1, ARateThatIsRefusedNowStillOpensButIsNotRun) {
  const Row row = rows("tiny-rate.csv").at(0);
  EXPECT_EQ(row.spec.settings().learning_rate, 1e-60);
  const Outcome refused = scratch.run("dnnsweep plan --case " + row.id);
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("is zero in fp32"));
}

}  // namespace
}  // namespace dnnsweep::testing
