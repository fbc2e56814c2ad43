#include <gmock/gmock.h>

#include "suite/results/columns.hpp"
#include "tests/support/command.hpp"
#include "tests/support/sample_rows.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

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

TEST_F(Show, WritesEveryRowOfALongFileOnce) {
  std::vector<Row> rows(2001, timed_row(fc_id(8, 8), "cudnn", 2));
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i].host = "node" + std::to_string(i);
  scratch.write("a.csv", format_results(rows));
  ASSERT_EQ(scratch.run("dnnsweep show a.csv -o b.csv && dnnsweep show a.csv -o b.csv").status, 0);
  EXPECT_TRUE(scratch.read("b.csv") == scratch.read("a.csv"));
}

TEST_F(Show, PrintsWhatTellsRowsOfOneCaseApart) {
  Row first = timed_row(fc_id(8, 8), "cudnn", 2);
  first.host = "ann";
  first.tags = "commit=a";
  first.time = "2026-01-01T00:00:00Z";
  first.library = "cuDNN 9.1";
  first.driver = "580.178";
  scratch.write("1.csv", format_results({&first, 1}));
  const auto shown_with = [&](auto member, const std::string& value, const std::string& options = "") {
    Row second = first;
    second.*member = value;
    scratch.write("2.csv", format_results({&second, 1}));
    return scratch.run("dnnsweep show 1.csv 2.csv " + options).out;
  };
  for (const auto& [member, value] : {std::pair(&Row::host, "bob"),
                                      {&Row::tags, "commit=b"},
                                      {&Row::library, "cuDNN 9.2"},
                                      {&Row::driver, "580.179"}}) {
    EXPECT_THAT(shown_with(member, value),
                AllOf(HasSubstr(first.*member), HasSubstr(value), Not(HasSubstr(".csv"))));
  }
  EXPECT_THAT(shown_with(&Row::time, "2026-01-02T00:00:00Z"),
              AllOf(HasSubstr(first.time), HasSubstr("2026-01-02T00:00:00Z"), Not(HasSubstr(".csv"))));
  EXPECT_THAT(shown_with(&Row::run_id, "other"), AllOf(HasSubstr(" 2.csv "), Not(HasSubstr("2026"))));
  EXPECT_THAT(shown_with(&Row::tags, "commit=b", "--top 1"), HasSubstr("commit=a"));
}

TEST_F(Show, WritesMarkdownWithoutPrivateText) {
  Row row = timed_row(fc_id(8, 8), "cudnn", 2);
  row.library = "cuDNN from /home/ann/lib.so";
  row.environment = "TOKEN=secret";
  row.extras = {{"Rack", "a|b"}};
  scratch.write("private.csv", format_results({&row, 1}));
  const std::string command =
      "dnnsweep show $PWD/private.csv --columns library,environment,rack,input_file -o x.md";
  ASSERT_EQ(scratch.run(command + " && " + command + " --price 1").status, 0);
  EXPECT_THAT(scratch.read("x.md"),
              AllOf(HasSubstr("| cuDNN from hidden-"), HasSubstr(R"(| a\|b | private.csv |)"),
                    Not(HasSubstr("ann")), Not(HasSubstr("secret"))));
  scratch.write("x.md", "# My notes\n");
  EXPECT_EQ(scratch.run(command).status, 2);
}

TEST_F(Show, GivesEachOtherRowItsSpeedupOverTheBaselineOfItsHost) {
  std::vector<Row> rows;
  for (const auto& [host, backend, batch, ms, loss] : {std::tuple("a", "onednn", 8, 4.0, 1.0),
                                                       {"a", "torch", 8, 8.0, 1.0},
                                                       {"a", "jax", 8, 1.0, 2.0},
                                                       {"a", "jax", 16, 1.0, 1.0},
                                                       {"b", "onednn", 8, 40.0, 1.0},
                                                       {"b", "torch", 8, 10.0, 1.0}}) {
    Row& row = rows.emplace_back(timed_row(fc_id(8, batch), backend, ms));
    row.host = row.run_id = host;
    row.step_ms_min = ms;
    row.round_ms = row.round_ms_min = {ms, ms * 1.001, ms * 1.002};
    row.loss = loss;
  }
  scratch.write("a.csv", format_results(rows));
  EXPECT_EQ(shown("--base backend=onednn --columns speedup,verdict"),
            ",baseline 0.5,slower ,mismatch , ,baseline 4,faster ");
  EXPECT_EQ(shown("--base backend=onednn --where 'speedup>0' --sort -speedup --columns host,backend"),
            "b,torch a,torch ");
  EXPECT_EQ(shown("--base host=a --base backend=onednn --where host=b --columns speedup"), "0.1 0.4 ");
  EXPECT_THAT(scratch.run("dnnsweep show a.csv --base backend=none").err,
              HasSubstr("--base: no row has backend 'none'"));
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
