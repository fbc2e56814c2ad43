// What the command prints and writes.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "suite/io/csv_table.hpp"
#include "tests/report/report_fixture.hpp"

namespace dnnsweep {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using namespace dnnsweep::testing;

TEST_F(Report, OpensWithItsFindings) {
  const Outcome outcome = report(two_platforms());
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  // The speedups are 3 and 1.5 four times each, and 0.75 twice.
  for (const char* finding : {"22 timed results on 2 platforms; 2 ran out of memory.",
                              "new fp32 is faster than old fp32: the geometric mean of its speedup is 1.723",
                              "ahead in 8 of 10 common cases", "batch=4/train (0.750)"}) {
    EXPECT_THAT(outcome.out, HasSubstr(finding));
    EXPECT_NE(folder.read("report.html").find(finding), std::string::npos) << finding;
  }
}

TEST_F(Report, KeepsMismatchesOutOfItsMeans) {
  // The speedups that are left are 1.5 four times and 0.75 twice.
  const Outcome outcome = report(with_mismatches());
  for (const char* finding :
       {"in 4 of 6 common cases", "1.191", "those cases out: old fp32 and new fp32 in 4 cases"})
    EXPECT_THAT(outcome.out, HasSubstr(finding));
  EXPECT_THAT(outcome.out, Not(HasSubstr("Unverified")));
  EXPECT_THAT(report(two_platforms()).out, HasSubstr("Unverified: 10 speedups"));
}

TEST_F(Report, GivesTheSpeedupThatCompareGivesAndSaysWhenTheRoundsWereNoisy) {
  Row before = on_day(timed_row(fc_id(8, 1), "a", 2), 1), after = on_day(timed_row(fc_id(8, 1), "a", 1.5), 2);
  before.round_ms = before.round_ms_min = {1, 2, 2};
  after.round_ms = after.round_ms_min = {1.5, 1.5, 1.5};
  after.driver = "570";
  folder.write("0.csv", format_results(Rows{before}));
  folder.write("1.csv", format_results(Rows{after}));
  EXPECT_THAT(folder.run("dnnsweep compare 0.csv 1.csv -o -").out, HasSubstr(",0.666666667,"));
  EXPECT_THAT(folder.run("dnnsweep report 0.csv 1.csv --data out").out,
              AllOf(HasSubstr("a fp32, 0.csv: the geometric mean of its speedup is 0.667"),
                    HasSubstr("noisy in 1 case"), HasSubstr("driver: (none) -> 570")));
  EXPECT_THAT(folder.read("out/speedups.csv"), HasSubstr(",1.5,2,0.666666667,"));
}

TEST_F(Report, TakesTheBaselinesMedianRunAsCompareDoes) {
  const auto run = [](double step_ms, int day) { return on_day(timed_row(fc_id(8, 1), "a", step_ms), day); };
  folder.write("0.csv", format_results(Rows{run(2, 1), run(3, 2), run(9, 3)}));
  folder.write("1.csv", format_results(Rows{run(7, 4), run(4, 5)}));
  EXPECT_THAT(folder.run("dnnsweep compare 0.csv 1.csv -o -").out, HasSubstr(",0.75,"));
  EXPECT_THAT(folder.run("dnnsweep report 0.csv 1.csv -o page.html").out, HasSubstr("its speedup is 0.750"));
}

TEST_F(Report, NamesTheWorstNightAndWhatChangedAlthoughItRecovered) {
  Rows rows = nights();
  rows.push_back(on_day(untimed_row(fc_id(8, 4), "a", Status::crashed, "signal 11"), 2));
  EXPECT_THAT(
      report(rows).out,
      AllOf(HasSubstr("on 1 platform"),
            HasSubstr(
                "is that of 2030-01-03 03:00 UTC. Its speedup over the run of 2030-01-02 03:00 UTC is 0.370"),
            HasSubstr("): slower. What changed: environment: (none) -> ONEDNN_MAX_CPU_ISA=SSE41."),
            HasSubstr("batch=2/train (0.333)"), HasSubstr("over the first of 1.000"),
            HasSubstr("leaves out 1 failure")));
  EXPECT_THAT(report(rows, "--where environment!=ONEDNN_MAX_CPU_ISA=SSE41").out,
              AllOf(HasSubstr("last run"), Not(HasSubstr("worst"))));
}

TEST_F(Report, NamesTheSlowHostOfThree) {
  for (const int host : {1, 2, 3}) {
    Row row = on_day(timed_row(fc_id(8, 1), "a", host == 2 ? 3 : 1), host);
    row.host = fmt::format("n{}", host);
    folder.write(row.host + ".csv", format_results(Rows{row}));
  }
  EXPECT_THAT(folder.run("dnnsweep report n?.csv -o report.html").out,
              AllOf(HasSubstr("on 3 platforms"),
                    HasSubstr("n2 is the slowest. Its speedup over their median is 0.333: slower"),
                    Not(HasSubstr("run of"))));
}

TEST_F(Report, GrowsInProportionToTheHosts) {
  const auto page_bytes = [&](int hosts) {
    Rows rows(hosts, timed_row(fc_id(8, 1), "a", 1));
    for (int i = 0; i < hosts; ++i) rows[i].host = fmt::format("n{:04}", i);
    EXPECT_EQ(report(rows, "--split host").status, 0);
    return static_cast<double>(folder.read("report.html").size());
  };
  const double middle = page_bytes(400);
  EXPECT_NEAR((page_bytes(600) - middle) / (middle - page_bytes(200)), 1, 0.05);
}

TEST_F(Report, JoinsThePartsOfALongList) {
  Rows rows;
  std::string workloads;
  for (int i = 0; i < 2100; ++i) {
    rows.push_back(timed_row(fc_id(8, i + 1), "a", 1));
    workloads += (i == 0 ? "[" : ",") + std::to_string(i);
  }
  EXPECT_EQ(report(rows).status, 0);
  EXPECT_NE(folder.read("report.html").find(workloads + "]"), std::string::npos);
}

TEST_F(Report, LeadsWithTwoDevicesAndNotTwoThreadCounts) {
  Rows rows{timed_row(fc_id(8, 1), "cpu", 4), timed_row(fc_id(8, 1), "cpu", 3),
            timed_row(fc_id(8, 1), "gpu", 1)};
  rows[1].threads = 2;
  const std::string out = report(rows).out;
  EXPECT_EQ(out.find("speedup is"), out.find("speedup is 3.000")) << out;
}

TEST_F(Report, ExplainsARowAboveItsPeak) {
  EXPECT_THAT(report({timed_row(fc_id(8, 1), "a", 1e-6)}).out, HasSubstr("exceeds its peak in 1 case"));
}

TEST_F(Report, WritesTheWeightsAsCsv) {
  ASSERT_EQ(report(two_platforms(), "--weights weights.csv").status, 0);
  const auto table = CsvTable::read(folder.path() / "weights.csv", {"model", "mode", "r_squared", "cases"});
  std::map<std::string, double> weights;
  for (std::size_t row = 0; row < table.size(); ++row) {
    const auto cell = [&](std::string_view name) { return table.text(row, table.find(name)); };
    weights[fmt::format("{} {}/{} {}", cell("target"), cell("platform"), cell("baseline"), cell("term"))] =
        *table.real(row, table.find("weight"));
  }
  EXPECT_EQ(weights.size(), 4 * 3);
  EXPECT_NEAR(weights.at("speedup old fp32/new fp32 batch"), 1, 1e-8);
  EXPECT_NEAR(weights.at("speedup old fp32/new fp32 layers"), 0, 1e-8);
  EXPECT_GT(weights.at("utilisation old fp32/ batch"), 0);
}

TEST_F(Report, RefusesBadRequestsAndLosesNothing) {
  const std::string results = format_results(two_platforms());
  folder.write("a.csv", results);
  folder.write("b.csv", results);
  folder.write("empty.csv", format_results({}));
  const std::map<std::string, std::string> causes{{"absent.csv -o r.html", "absent.csv"},
                                                  {"empty.csv -o r.html", "no rows"},
                                                  {"a.csv -o a.csv", "is also an input"},
                                                  {"a.csv -o b.csv", "would be lost"},
                                                  {"a.csv -o r.html --weights b.csv", "would be lost"},
                                                  {"a.csv -o r.html --weights ./r.html", "the same file"},
                                                  {"a.csv -o absent/r.html", "its folder"},
                                                  {"a.csv -o r.html --where batch=99", "that pass --where"},
                                                  {"a.csv --figures out --size 85", "--size takes"},
                                                  {"a.csv -o r.html --split colour", "--split takes"}};
  for (const auto& [arguments, cause] : causes) {
    const Outcome outcome = folder.run("dnnsweep report " + arguments);
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
  EXPECT_EQ(folder.read("a.csv"), results);
  EXPECT_EQ(folder.read("b.csv"), results);
  EXPECT_FALSE(std::filesystem::exists(folder.path() / "r.html"));
}

TEST_F(Report, NamesTheFastestOfManyPlatformsAndThoseThatShareNoCase) {
  Rows rows = two_platforms();
  rows.push_back(timed_row(fc_id(5, 1, 1), "quick", 0.25));
  rows.push_back(timed_row(fc_id(10, 1, 1), "slow", 30));
  for (Row& row : rows) {
    if (row.step_ms) row.round_ms = row.round_ms_min = {*row.step_ms, *row.step_ms, *row.step_ms};
  }
  EXPECT_THAT(
      report(rows).out,
      AllOf(HasSubstr("Faster than every platform that it is compared with: quick fp32."),
            HasSubstr("not compared: quick fp32 and slow fp32."), HasSubstr("the speedups of 3 more pairs")));
}

TEST_F(Report, TellsGenerationsOfAProcessorApart) {
  Rows rows{timed_row(fc_id(8, 1), "a", 2), timed_row(fc_id(8, 1), "a", 1)};
  rows[0].cpu_family = rows[1].cpu_family = "25";
  rows[0].cpu_model = "1";
  rows[1].cpu_model = "17";
  EXPECT_THAT(report(rows).out,
              HasSubstr("a fp32, family 25 model 17 is inconclusive against a fp32, family 25 model 1:"));
}

TEST_F(Report, GivesTheCaveatsOfImportedRows) {
  Row row = timed_row(fc_id(8, 1), "v100", 2);
  EXPECT_THAT(report({row}).out, Not(HasSubstr("mported")));
  row.source = "imported";
  EXPECT_THAT(report({row}).out,
              AllOf(HasSubstr("limited by their input"), HasSubstr("1,005 here and 384 there")));
  row.sweep = "theirs";
  EXPECT_THAT(report({row}).out, AllOf(HasSubstr("Imported rows"), Not(HasSubstr("ParaDnn"))));
}

TEST_F(Report, WritesItsDataWithoutABrowserButNoFigures) {
  folder.write("in.csv", format_results(two_platforms()));
  const std::string command =
      fmt::format("PATH=/nowhere {} report in.csv ", shell_word(build_dir() / "bin/dnnsweep"));
  for (int run = 0; run < 2; ++run) ASSERT_EQ(folder.run(command + "--data out --price 2").status, 0);
  EXPECT_EQ(read_results(folder.path() / "out/cases.csv").at(0).price_per_hour, 2);
  EXPECT_THAT(folder.read("out/speedups.csv"),
              HasSubstr("new fp32,old fp32," + two_platforms()[0].id + ",fc,train,565,1,3,3"));
  EXPECT_THAT(folder.run(command + "--figures out").err, HasSubstr("--figures needs chromium"));
  folder.run("cp in.csv out/speedups.csv");
  EXPECT_THAT(folder.run(command + "--data out").err, HasSubstr("would be lost"));
}

TEST_F(Report, TurnsChromiumsSandboxOffOnlyWhereItCannotStartWithIt) {
  folder.write("in.csv", format_results(two_platforms()));
  permissions(folder.write("chromium", R"(#!/bin/sh
case "$*" in *--no-sandbox*) echo off ;; *) echo on ;; esac >>starts
case "$*" in $FAILS) exit 133 ;; esac
echo '<script id="saved" type="application/json">[]</script>'
)"),
              std::filesystem::perms::owner_all);
  const auto run = [&](const char* fails, const char* option) {
    return folder.run(
        fmt::format(": >starts; FAILS='{}' PATH=$PWD:$PATH dnnsweep report in.csv -q {} out", fails, option));
  };
  EXPECT_EQ(run("never", "--figures").err, "");
  EXPECT_EQ(folder.read("starts"), "on\non\n");

  EXPECT_EQ(run("*file:*", "--figures").status, 1);
  EXPECT_EQ(folder.read("starts"), "on\non\n");

  const Outcome without = run("*--dump-dom [af]*", "--figures");
  EXPECT_EQ(without.status, 0);
  EXPECT_THAT(without.err, HasSubstr("cannot start with its sandbox"));
  EXPECT_EQ(folder.read("starts"), "on\noff\n");

  EXPECT_EQ(run("*", "--data").status, 0);
  EXPECT_EQ(folder.read("starts"), "");
}

}  // namespace
}  // namespace dnnsweep
