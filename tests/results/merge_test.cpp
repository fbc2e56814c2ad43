// Merging the files of shards, retries and hosts.
#include "suite/results/merge.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/results/files_fixture.hpp"

namespace dnnsweep {
namespace {

using ::testing::ElementsAre;
using testing::Files;
using ::testing::HasSubstr;
using testing::measured_row;

using Rows = std::vector<Row>;

using Merge = Files;

Rows rows_of(const Merged& merged) {
  Rows rows;
  for (const Row* row : merged.rows) rows.push_back(*row);
  return rows;
}

TEST_F(Merge, ComparesTimesAsInstants) {
  b = a;
  b.step_ms = 2;
  const auto merged = [&](const char* first, const char* second) {
    a.time = first;
    b.time = second;
    return merge_results({file("a.csv", {a}), file("b.csv", {b})});
  };
  for (const auto& [earlier, later] : {std::pair("2026-12-27T09:00:00Z", "2026-12-27 15:00:00+00:00"),
                                       {"2026-12-27T15:00:00+09:00", "2026-12-27T09:00:00Z"},
                                       {"2026-12-27T09:00:00Z", "2026-12-27T09:00:00.5Z"},
                                       {"1/2/2026 9:00", "1/2/2026 15:00"},
                                       {"", "12/27/2026 3:00 PM"}}) {
    EXPECT_EQ(rows_of(merged(earlier, later)).at(0).step_ms, 2) << later;
    EXPECT_EQ(rows_of(merged(later, earlier)).at(0).step_ms, a.step_ms) << later;
  }
  EXPECT_THAT(merged("1/2/2026", "2/1/2026").warnings.at(1), HasSubstr("unclear which time is later"));
}

TEST_F(Merge, DeviceIdsAndALibrarysDetailsSplitNothing) {
  a.library = "oneDNN 3.13.0";
  b.library = "oneDNN 3.13.0 (commit abc1234, file 0123456789ab)";
  b.device_id = "0-1";
  EXPECT_THAT(merge_results({file("0.csv", {a, b})}).warnings, ElementsAre());
  c = b;
  c.device_id = "2-3";
  EXPECT_EQ(rows_of(merge_results({file("0.csv", {b, c})})), Rows{b});
  a.library = "oneDNN 3.13.0 (commit abc1234, file ffffffffffff)";
  EXPECT_THAT(merge_results({file("0.csv", {a, b})}).warnings, ElementsAre(HasSubstr("mixed libraries")));
}

TEST_F(Merge, CompleteShardsGiveNoWarning) {
  a.shard = "0/3";
  b.shard = "1/3";
  a.sweep_cases = b.sweep_cases = 2;
  const Merged merged = merge_results({file("0.csv", {a}), file("1.csv", {b})});
  EXPECT_EQ(rows_of(merged), (Rows{a, b}));
  EXPECT_THAT(merged.warnings, ElementsAre());
  EXPECT_THAT(merged.gaps, ElementsAre());
}

TEST_F(Merge, FindsWhatIsMissing) {
  a.shard = "1/3";
  EXPECT_THAT(merge_results({file("1.csv", {a})}).gaps, ElementsAre("missing shards of 'grid': 0/3, 2/3"));
  a.shard = "0/1";
  a.sweep_cases = 3;
  const std::string truncated = scratch.write("0.csv", format_results(Rows{a}) + b.id);
  const Merged merged = merge_results({truncated, scratch.write("empty.csv", "")});
  EXPECT_THAT(merged.warnings, ElementsAre(HasSubstr("0.csv ends in the middle"), HasSubstr("has no rows")));
  EXPECT_THAT(merged.gaps, ElementsAre(HasSubstr("2 missing cases of the 3 of 'grid' on onednn")));
  EXPECT_THAT(merge_results({truncated}, {a.spec, b.spec, c.spec}).gaps,
              ElementsAre(fmt::format("2 missing cases on onednn (2 threads):\n  {}\n  {}", b.id, c.id)));
  EXPECT_THAT(merge_results({file("1.csv", {a, b})}, {a.spec}).warnings,
              ElementsAre("1 row not in the config:\n  " + b.id));
}

TEST_F(Merge, KeepsTheBestOfDuplicateRowsInEitherOrder) {
  Row crashed = a;
  crashed.status = Status::crashed;
  crashed.device = "";
  Row later = b;
  crashed.time = later.time = "2026-02-01T00:00:00Z";
  const std::string first = file("first.csv", {a, b});
  const std::string second = file("second.csv", {crashed, later});
  for (const Merged& merged : {merge_results({first, second}), merge_results({second, first})}) {
    EXPECT_EQ(rows_of(merged), (Rows{a, later}));
    EXPECT_THAT(merged.warnings, ElementsAre(AllOf(HasSubstr("2 duplicate cases"), HasSubstr(b.id),
                                                   HasSubstr("not the crashed row of " + second))));
  }
}

TEST_F(Merge, KeepsTheRowsOfEachHostAndCard) {
  a.threads.reset();
  std::tie(a.host, a.device_id) = std::pair("n1", "GPU-0");
  b = c = a;
  b.host = "n2";
  c.device_id = "GPU-1";
  Row crashed = a;
  std::tie(crashed.host, crashed.status, crashed.device) = std::tuple("n3", Status::crashed, "");
  const Merged merged = merge_results({file("a.csv", {a}), file("b.csv", {b, crashed}), file("c.csv", {c})});
  EXPECT_EQ(rows_of(merged), (Rows{a, b, crashed, c}));
  EXPECT_THAT(merged.warnings, ElementsAre());

  file("fleet.csv", {a, crashed});
  EXPECT_THAT(scratch.run("dnnsweep merge a.csv c.csv -o fleet.csv").err,
              HasSubstr("1 row that would be lost"));

  // A failure on one card is not retried by a row of another card.
  crashed = a;
  crashed.status = Status::crashed;
  file("card.csv", {crashed});
  EXPECT_EQ(scratch.run("dnnsweep merge c.csv -o card.csv").status, 2);
  EXPECT_EQ(scratch.run("dnnsweep merge a.csv -o card.csv").status, 0);
}

TEST_F(Merge, AShardsFailureGivesWayToARetryOnAnotherHost) {
  a.host = "n2";
  Row crashed = a;
  std::tie(crashed.host, crashed.status, crashed.shard) = std::tuple("n1", Status::crashed, "0/1");
  const std::vector files{file("0.csv", {crashed}), file("retry.csv", {a})};
  EXPECT_EQ(rows_of(merge_results(files)), Rows{a});
  EXPECT_EQ(rows_of(merge_results(files, {}, RetriedElsewhere::keep)), (Rows{crashed, a}));
  EXPECT_EQ(scratch.run("dnnsweep merge 0.csv retry.csv -o 0.csv").status, 0);
}

TEST_F(Merge, TheCommandListsEachDuplicateOnALineOfItsOwn) {
  Rows rows;
  for (int batch = 1; batch <= 120; ++batch) rows.push_back(measured_row(batch));
  file("a.csv", rows);
  file("b.csv", rows);
  EXPECT_EQ(
      scratch.run("dnnsweep merge a.csv b.csv -o out.csv 2>&1 | grep -c '^  fc/[^:]*: kept [^:]*$'").out,
      "120\n");
}

TEST_F(Merge, KeepsEachPlatformsRowAndWarnsOfMixedRows) {
  b = c = a;
  b.device = "Other";
  c.threads = 1;
  c.rounds = 9;
  const Merged merged = merge_results({file("0.csv", {a, b, c})});
  EXPECT_EQ(rows_of(merged), (Rows{a, b, c}));
  EXPECT_THAT(merged.warnings,
              ElementsAre("mixed devices on onednn:\n  Chip, 2.5 GHz: 2 rows\n  Other: 1 row",
                          HasSubstr("mixed methods on onednn")));
}

TEST_F(Merge, TheCommandReplacesItsOutputOnlyWhereNothingIsLost) {
  Row crashed = b;
  crashed.status = Status::crashed;
  crashed.run_id = "earlier";
  file("a.csv", {a});
  file("b.csv", {b});
  file("out.csv", {a, crashed});
  EXPECT_EQ(scratch.run("dnnsweep merge a.csv b.csv -o out.csv").status, 0);
  const auto refused = scratch.run("dnnsweep merge a.csv -o out.csv");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("out.csv has 1 row that would be lost"));
  EXPECT_EQ(read_results(out), (Rows{a, b}));
  EXPECT_EQ(scratch.run("dnnsweep merge a.csv -o out.csv --overwrite").status, 0);
  EXPECT_EQ(read_results(out), Rows{a});
}

TEST_F(Merge, TheCommandWritesWhatThereIsAndFailsOnGaps) {
  file("a.csv", {a});
  scratch.write("grid.yaml",
                "sweeps: {model: fc, layers: 4, nodes: 8192, input: 2000, output: 1000, batch: 1}");
  EXPECT_EQ(scratch.run("dnnsweep merge a.csv --config grid.yaml").status, 0);
  const auto outcome = scratch.run("dnnsweep merge a.csv --config grid.yaml --set 'batch=[1, 2]'");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.out, scratch.read("a.csv"));
  EXPECT_THAT(outcome.err, HasSubstr(b.id));
  EXPECT_EQ(scratch.run("dnnsweep merge absent.csv").status, 2);
}

}  // namespace
}  // namespace dnnsweep
