// Fleets, other metrics than time, and profiles.
#include "suite/compare/fleet.hpp"

#include "suite/results/columns.hpp"
#include "tests/compare/command_fixture.hpp"
#include "tests/compare/synthetic_rows.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

/// One run for each factor on the times, on hosts called node0 and so on.
std::vector<RunRows> fleet_of(const std::vector<double>& factors) {
  std::vector<RunRows> runs;
  for (const double factor : factors) {
    RunRows rows = steady_run(std::vector(8, 10 * factor));
    for (Row& row : rows) row.host = fmt::format("node{}", runs.size());
    runs.push_back(rows);
  }
  return runs;
}

std::vector<MemberFinding> judge(const std::vector<RunRows>& runs) {
  return compare_fleet(side_of(runs, "file"));
}

TEST(Fleet, NamesTheSlowMemberFirst) {
  for (const auto& factors : std::vector<std::vector<double>>{
           {1, 1.3, 0.99, 1.02, 1, 1.01, 0.98, 1, 1.03, 1}, {1, 1.3, 0.99}, {1, 1.3}}) {
    const auto findings = judge(fleet_of(factors));
    EXPECT_EQ(std::tie(findings[0].host, findings[0].verdict), std::tuple("node1", Verdict::slower));
    EXPECT_NEAR(*findings[0].speedup, 1 / 1.3, 1e-9);
    EXPECT_EQ(std::ranges::count(findings, Verdict::same, &MemberFinding::verdict), factors.size() - 1);
  }
}

TEST(Fleet, AWideSpreadIsNoOutlier) {
  EXPECT_EQ(judge(fleet_of({0.85, 0.9, 0.95, 1, 1.05, 1.1, 1.15})).at(0).verdict, Verdict::inconclusive);
}

TEST(Fleet, FindsFailedWrongAndMissingCases) {
  std::vector<RunRows> runs = fleet_of({1, 1, 1, 1, 1, 1});
  runs[0][2].loss = 3;
  runs[1].pop_back();
  runs[2][0].status = Status::crashed;
  std::vector<std::string> found;
  for (const MemberFinding& each : judge(runs))
    found.push_back(fmt::format("{} {}", each.host, name_of(each.verdict)));
  EXPECT_THAT(found, ::testing::ElementsAre("node2 failed", "node0 mismatch", "node1 missing", "node3 same",
                                            "node4 same", "node5 same"));
}

TEST(Fleet, FailsACaseThatCrashesEverywhereButNotOneThatFitsNowhere) {
  for (const auto& [status, verdict] :
       {std::pair(Status::crashed, Verdict::failed), std::pair(Status::out_of_memory, Verdict::same)}) {
    std::vector<RunRows> runs = fleet_of({1, 1, 1});
    for (RunRows& rows : runs) rows[0].status = status;
    EXPECT_EQ(std::ranges::count(judge(runs), verdict, &MemberFinding::verdict), 3);
  }
}

TEST(Fleet, TakesAMembersNewestRunInAnyOrderOfTheFiles) {
  std::vector<RunRows> runs = fleet_of({1, 1, 1, 3});
  for (RunRows& rows : runs) {
    for (Row& row : rows) row.time = &rows == &runs.back() ? "2027-01-02T00:00:00Z" : "2027-01-01T00:00:00Z";
  }
  for (Row& row : runs.back()) row.host = "node1";
  for (int order = 0; order < 2; ++order, std::ranges::reverse(runs)) {
    const auto findings = judge(runs);
    EXPECT_EQ(std::tie(findings[0].host, findings[0].verdict), std::tuple("node1", Verdict::slower));
    EXPECT_NEAR(*findings[0].speedup, 1.0 / 3, 1e-9);
  }
}

TEST(Fleet, SaysWhenAMembersNewestRunLacksCases) {
  std::vector<RunRows> runs = fleet_of({1, 1, 1, 1});
  for (Row& row : runs[1]) row.time = "2027-01-01T00:00:00Z";
  runs.back().resize(2);
  for (Row& row : runs.back()) {
    row.host = "node1";
    row.run_id = "newer";
    row.time = "2027-01-02T00:00:00Z";
  }
  for (const MemberFinding& each : judge(runs))
    EXPECT_EQ(each.note.find("6 cases not in its newest run") != std::string::npos, each.host == "node1");
}

TEST(Fleet, ComparesEachKindOfDeviceWithItself) {
  std::vector<RunRows> runs = fleet_of({1, 1, 1, 3, 3});
  for (const int node : {3, 4}) {
    for (Row& row : runs[node]) row.device = "older";
  }
  for (const MemberFinding& each : judge(runs)) EXPECT_EQ(each.verdict, Verdict::same) << each.host;
}

TEST_F(CompareCommand, AFleetIsGatedFromItsFilesOrFromOneThatKeepsAllHosts) {
  const std::vector<RunRows> runs = fleet_of({1, 1, 1.3, 1});
  for (const RunRows& rows : runs) folder_.write(rows[0].host + ".csv", format_results(rows));
  EXPECT_THAT(expect(1, "dnnsweep compare --fleet node*.csv --gate"),
              HasSubstr("1 outlier among 4 members: node2."));
  expect(0, "dnnsweep compare --fleet node[013].csv --gate");

  expect(0, "dnnsweep compare --fleet node*.csv --gate --where host!=node2");
  expect(0, "head -1 node0.csv >header.csv && touch nothing.csv");
  EXPECT_THAT(expect(1, "dnnsweep compare --fleet node[013].csv header.csv nothing.csv --gate"),
              HasSubstr("2 outliers among 5 members: header.csv, nothing.csv."));

  EXPECT_THAT(expect(2, "dnnsweep compare --fleet node0.csv"), HasSubstr("needs two hosts"));
  EXPECT_THAT(expect(0, "dnnsweep merge node*.csv node0.csv -o all.csv"), HasSubstr("32 rows from"));
  EXPECT_THAT(expect(0, "dnnsweep merge node*.csv --fleet -o all.csv"), HasSubstr("32 rows from"));
  EXPECT_THAT(expect(0, "dnnsweep report all.csv -o all.html"), HasSubstr("on 4 platforms"));
  EXPECT_THAT(expect(0, "dnnsweep compare --fleet all.csv -o - | sed -n 2p"),
              ContainsRegex("^node2,.*,0.769230769,slower,8,"));
}

TEST_F(CompareCommand, TheCardsOfOneHostAreAFleet) {
  measure("cards.csv", "FAKE_CARDS=3 FAKE_STEP_MS_ON_1=1.3", "--each-device");
  EXPECT_THAT(expect(1, "dnnsweep compare --fleet cards.csv --gate"),
              ContainsRegex("1 outlier among 3 members: .* GPU-1\\."));
}

TEST_F(CompareCommand, ComparesByEnergyAndByCost) {
  measure("a.csv", "FAKE_DEVICE=small FAKE_STEP_MS=4 FAKE_WATTS=50", "--price 1");
  measure("b.csv", "FAKE_DEVICE=large FAKE_STEP_MS=1 FAKE_WATTS=400");
  EXPECT_THAT(expect(0, "dnnsweep compare a.csv b.csv --gate"), HasSubstr("4.000"));
  // At a batch of 4, the two take 0.05 and 0.1 J an example.
  EXPECT_THAT(expect(1, "dnnsweep compare a.csv b.csv --by energy --gate"),
              ContainsRegex("slower +0.500 [^\n]* 0.0500 +0.100 "));
  EXPECT_THAT(expect(2, "dnnsweep compare a.csv b.csv --by cost"), HasSubstr("NEW has no price"));
  EXPECT_THAT(expect(0, "dnnsweep compare a.csv b.csv --by cost --price large=3.6 --price small=9 -o -"),
              AllOf(ContainsRegex("batch=4/[^,]*,1.11111111,faster,[^,]*,[^,]*,4,1,.*,cost,0.277777778,0.25"),
                    HasSubstr("small=9 has no effect")));
}

TEST_F(CompareCommand, ListsTheOperationsThatChangedWithTheLargestLossFirst) {
  const auto write = [&](const std::string& file, const std::vector<std::string>& operations) {
    std::string text = "case,backend,step_ms,node,direction,kernel,time_ms\n";
    for (const std::string& each : operations) text += "resnet50/batch=1,onednn,20," + each + '\n';
    folder_.write(file, text);
  };
  write("a.csv", {"same,forward,k,5", "worse,forward,brg,2", "worst,backward,brg,3", "better,forward,k,4",
                  "renamed,forward,old,1", "tiny,forward,k,0.001", "gone,reorder,r,0.5"});
  write("b.csv", {"same,forward,k,5.1", "worse,forward,brg,3", "worst,backward,ref,9", "better,forward,k,2",
                  "renamed,forward,new,1", "tiny,forward,k,0.003"});
  EXPECT_EQ(expect(0, "dnnsweep compare a.csv b.csv -o - | tail -n +2 | cut -d, -f3,7,11,12"),
            "worst,6,brg,ref\nworse,1,brg,brg\nrenamed,0,old,new\ngone,-0.5,r,\nbetter,-2,k,k\n");
  EXPECT_THAT(expect(0, "dnnsweep compare a.csv b.csv --top 1"),
              AllOf(HasSubstr("BASE: brg; NEW: ref"), Not(HasSubstr("worse"))));
  measure("rows.csv");
  EXPECT_THAT(expect(2, "dnnsweep compare a.csv rows.csv"),
              HasSubstr("results cannot be compared with profiles"));
  expect(2, "dnnsweep compare a.csv b.csv --gate");
}

}  // namespace
}  // namespace dnnsweep::testing
