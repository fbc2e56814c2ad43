#include <gmock/gmock.h>

#include "suite/results/columns.hpp"
#include "tests/analysis/samples.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::HasSubstr;

class Show : public ::testing::Test {
 protected:
  Show() {
    std::vector<Row> rows;
    for (const auto& [device, batch, ms] : {std::tuple("NVIDIA A10", 8, 20.0),
                                            {"NVIDIA A10", 64, 80.0},
                                            {"NVIDIA A100", 8, 4.0},
                                            {"NVIDIA A100", 64, 25.0}}) {
      Row& row = rows.emplace_back(timed_row(fc_id(8, batch), "cudnn", ms));
      row.device = device;
      row.p99_ms = ms + 1;
      row.extras = {{"Rack", batch == 8 ? "=1+1" : "b"}};
    }
    rows.push_back(untimed_row(fc_id(8, 512), "cudnn", Status::out_of_memory, "too large"));
    scratch.write("a.csv", format_results(rows));
  }

  /// The chosen columns of each row, with a space after each.
  std::string shown(const std::string& options) const {
    return scratch.run("dnnsweep show a.csv -o - " + options + R"( | tail -n +2 | tr -d '\r' | tr '\n' ' ')")
        .out;
  }

  Scratch scratch;
};

TEST_F(Show, RanksByCostWithinALatency) {
  EXPECT_EQ(shown("--price a10=0.5 --price A100=3 --where 'p99_ms<50' --sort -examples_per_dollar --top 2 "
                  "--columns device,batch,examples_per_dollar"),
            "NVIDIA A100,64,3072000 NVIDIA A10,8,2880000 ");
  EXPECT_EQ(shown("--price a10=0.5 --where device~a100 --columns batch,price_per_hour"), "8, 64, ");
}

TEST_F(Show, SortsNumbersAsNumbersAndEmptyCellsLast) {
  EXPECT_EQ(shown("--sort step_ms --columns batch"), "8 8 64 64 512 ");
  EXPECT_EQ(shown("--sort -step_ms --columns batch"), "64 64 8 8 512 ");
  EXPECT_EQ(shown("--sort=-batch,p99_ms --where status=OK --columns step_ms"), "25 80 4 20 ");
}

TEST_F(Show, FiltersWithEachRelation) {
  for (const auto& [test, batches] : std::map<std::string, std::string>{{"step_ms<=20", "8 8 "},
                                                                        {"step_ms > 25", "64 "},
                                                                        {"step_ms>=25", "64 64 "},
                                                                        {"batch==8.0", "8 8 "},
                                                                        {"status!=ok", "512 "},
                                                                        {"step_ms=", "512 "},
                                                                        {"rack=b", "64 64 "},
                                                                        {"message~LARGE", "512 "}})
    EXPECT_EQ(shown("--columns batch --where " + shell_word(test)), batches) << test;
}

TEST_F(Show, WritesResultsThatKeepTheUsersColumnsAsText) {
  ASSERT_EQ(scratch.run("dnnsweep show a.csv --top 1 -o b.csv").status, 0);
  EXPECT_EQ(read_results(scratch.path() / "b.csv"),
            std::vector{read_results(scratch.path() / "a.csv").at(0)});
  EXPECT_THAT(scratch.read("b.csv"), HasSubstr(",'=1+1"));
  EXPECT_THAT(scratch.run("dnnsweep show a.csv").out,
              ::testing::ContainsRegex("batch=64/train +cudnn +NVIDIA A100 +1 +25 +26 +2560 +ok"));
}

TEST_F(Show, ExplainsBadRequests) {
  for (const auto& [options, cause] :
       std::map<std::string, std::string>{{"--where 'p99ms<50'", "did you mean 'p99_ms'"},
                                          {"--where p99_ms", "in quotes"},
                                          {"--where 'p99_ms<50ms'", "'50ms' is not one"},
                                          {"--sort nothing_like_it", "there is no column"},
                                          {"--price A10=free", "above 0"},
                                          {"-o a.csv", "is also an input"}}) {
    const Outcome outcome = scratch.run("dnnsweep show a.csv " + options);
    EXPECT_NE(outcome.status, 0) << options;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
  EXPECT_THAT(
      scratch.run("dnnsweep show a.csv --sort examples_per_dollar --price H100=2").err,
      ::testing::AllOf(HasSubstr("H100=2 has no effect"), HasSubstr("no row has examples_per_dollar")));
}

}  // namespace
}  // namespace dnnsweep::testing
