#include <fmt/format.h>
#include <gmock/gmock.h>

#include "suite/results/columns.hpp"
#include "tests/support/command.hpp"
#include "tests/support/sample_rows.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class CsvImport : public ::testing::Test {
 protected:
  CsvImport() {
    scratch.write("theirs.csv",
                  "GPU,Hidden Size,bs,dtype,t\nA100,8,4,float16,0.5\nA100,8,4,float16,0.7\nA100,16,4,FP32,0\n"
                  "A100,16,4,FP32,2\nT4,8,4,float16,4\nT4,32,4,float16,\n");
  }
  Outcome import(const std::string& options) const {
    return scratch.run(
        "dnnsweep import theirs.csv --platform theirs -o out.csv --set model=fc --set layers=2 --set "
        "input=100 "
        "--set output=10 --column 'nodes=hidden size' --column batch=bs --column precision=dtype --column "
        "device=gpu " +
        options);
  }
  std::vector<Row> rows() const { return read_results(scratch.path() / "out.csv"); }

  /// Imports `text`, whose columns are bs, ms and perhaps others.
  Outcome import_text(const std::string& text, const std::string& options = "") const {
    scratch.write("in.csv", text);
    std::filesystem::remove(scratch.path() / "out.csv");
    return scratch.run(
        "dnnsweep import in.csv --platform p -o out.csv --set model=fc --set layers=1 --set nodes=2 --set "
        "input=2 "
        "--set output=2 --column batch=bs --column step_ms=ms " +
        options);
  }
  std::vector<double> times(const std::string& text, const std::string& options = "") const {
    const Outcome done = import_text(text, options);
    EXPECT_EQ(done.status, 0) << text << done.err;
    std::vector<double> all;
    for (const Row& row : done.status == 0 ? rows() : std::vector<Row>()) all.push_back(*row.step_ms);
    return all;
  }
  std::string refusal(const std::string& text, const std::string& options = "") const {
    const Outcome done = import_text(text, options);
    EXPECT_EQ(done.status, 2) << text;
    EXPECT_FALSE(std::filesystem::exists(scratch.path() / "out.csv")) << text;
    return done.err;
  }

  Scratch scratch;
};

TEST_F(CsvImport, CountsTheWorkAndWhatItPassesOver) {
  const Outcome done = import("--column step_s=t");
  ASSERT_EQ(done.status, 0) << done.err;
  EXPECT_THAT(done.err,
              AllOf(HasSubstr("1 row with a repeat"), HasSubstr("2 rows with a zero or missing time"),
                    HasSubstr("mode is taken to be train")));
  const std::vector<Row> all = rows();
  ASSERT_EQ(all.size(), 3);
  const Row expected = timed_row(fc_id(8, 4) + "/fp16", "theirs", 500);
  EXPECT_EQ(std::tie(all[0].id, all[0].step_ms, all[0].step_flops, all[0].examples_per_s),
            std::tie(expected.id, expected.step_ms, expected.step_flops, expected.examples_per_s));
  EXPECT_EQ(std::tie(all[2].device, all[2].source), std::tuple("T4", "imported"));
}

TEST_F(CsvImport, TakesATimeOrARate) {
  for (const auto& [timing, ms] : std::map<std::string, double>{
           {"step_ms", 4}, {"step_us", 0.004}, {"steps_per_s", 250}, {"examples_per_s", 1000}}) {
    ASSERT_EQ(import("--where gpu=t4 --peak-tflops 65 --column " + timing + "=t").status, 0);
    EXPECT_EQ(rows().at(0).step_ms, ms) << timing;
  }
  ASSERT_EQ(scratch
                .run("dnnsweep import theirs.csv --platform t4 -o out.csv --where gpu=t4 --column "
                     "tokens_per_s=t --column batch=bs "
                     "--set model=transformer_base --set length=10")
                .status,
            0);
  EXPECT_EQ(rows().at(0).step_ms, 10'000);
}

TEST_F(CsvImport, NamesThePlaceAndTheCause) {
  for (const auto& [options, cause] : std::map<std::string, std::string>{
           {"", "give the time or the rate"},
           {"--column step_ms=time", "no header with the column time"},
           {"--column step_ms=t --column sed=t", "did you mean 'seed'"},
           {"--column step_ms=t --set batch=2", "--column gives it too"},
           {"--column step_ms=t --set mode=fast", "--set mode: mode must be one of"},
           {"--column step_ms=t --column mode=gpu", "theirs.csv:2: mode must be one of"},
           {"--column tokens_per_s=t", "theirs.csv:2: fc reads no tokens"},
           {"--column step_ms=t --peak-tflops 1", "of one device"}}) {
    const Outcome outcome = import(options);
    EXPECT_EQ(outcome.status, 2) << options;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
  scratch.run("echo T4,wide,4,float16,1 >>theirs.csv");
  EXPECT_THAT(import("--column step_ms=t").err, HasSubstr("theirs.csv:8"));
  EXPECT_THAT(import("--column step_ms=t --skip-invalid").err,
              AllOf(HasSubstr("1 row with invalid values"), HasSubstr("3 rows (3 ok)")));
}

TEST_F(CsvImport, PassesOverSummaryRows) {
  const std::string data = "name,gpu,bs,ms,note\nx,Apple M3 Max,1,10,mean of three\ny,B,2,20,max\n";
  for (const char* summary :
       {",Total,3,30,", "SUM,B,3,30,", ",,3,30,average", "z,B,3,30,Grand Total:", "B Subtotal,,3,30,",
        "z,Total (B),3,30,", ",,Mean,15,", "Max,B,4,20,", "Gesamtergebnis,,3,30,", "Median,,1.5,#DIV/0!,"}) {
    EXPECT_THAT(times(data + summary + "\nw,B,8,40,\n", "--column device=gpu"), ElementsAre(10, 20, 40))
        << summary;
  }
  EXPECT_THAT(import_text(data + "Total,,3,30,\n").err,
              HasSubstr("passed over 1 row with a summary of other rows, such as 'Total' in line 4"));
}

TEST_F(CsvImport, AColumnThatNamesEachRowsStatisticMarksNoSummary) {
  EXPECT_THAT(times("stat,bs,ms\nmean,1,10\nmax,2,20\n"), ElementsAre(10, 20));
  EXPECT_THAT(times("stat,bs,ms\np99,1,15\nmean,1,10\n", "--where stat=mean"), ElementsAre(10));
}

TEST_F(CsvImport, AnEmptyCellNeverTakesADefault) {
  for (const auto& [key, value] : std::map<std::string, std::string>{{"precision", "fp16"},
                                                                     {"mode", "infer"},
                                                                     {"optimizer", "adam"},
                                                                     {"seed", "1"},
                                                                     {"ranks", "1"},
                                                                     {"learning_rate", "0.1"},
                                                                     {"feed", "serial"},
                                                                     {"device", "A"},
                                                                     {"backend", "b"}}) {
    for (const char* missing : {"", "N/A"}) {
      EXPECT_THAT(
          refusal(fmt::format("bs,ms,x\n1,10,{}\n2,20,{}\n", value, missing), "--column " + key + "=x"),
          HasSubstr("in.csv:3: the column 'x' has no value; fill in the row's " + key));
    }
  }
  EXPECT_THAT(times("bs,ms,x\n1,10,fp16\n2,20,\n", "--column precision=x --skip-invalid"), ElementsAre(10));
  // None of these applies to the row, or has a default.
  EXPECT_THAT(times("bs,ms,x\n1,10,\n",
                    "--set mode=infer --column optimizer=x --column ranks=x --column heads=x "
                    "--column threads=x --column host=x"),
              ElementsAre(10));
}

TEST_F(CsvImport, NeverGuessesTheDecimalMark) {
  for (const char* text :
       {"bs;ms\n1;987\n2;1.234\n", "bs\tms\n1\t987\n2\t1.234\n", "cuda;bs;ms\n12.4;1;987\n12.4;2;1.234\n"}) {
    EXPECT_THAT(refusal(text), HasSubstr("in.csv:3: the point in ms '1.234' may mark decimals or thousands; "
                                         "write it as 1.2340 or as 1234,0"));
  }
  EXPECT_THAT(times("bs;ms\n1;1.2340\n2;2.345\n"), ElementsAre(1.234, 2.345));
  EXPECT_THAT(times("bs;ms\n1;1234,0\n2;2.345\n"), ElementsAre(1234, 2345));
  EXPECT_THAT(times("bs;ms;watts\n1;987;250,5\n2;1.234;260\n"), ElementsAre(987, 1234));
  EXPECT_THAT(times("bs;ms;loss\n1;987;0.125\n2;1.234;2\n"), ElementsAre(987, 1.234));
  EXPECT_THAT(times("bs,ms,cards\n1,987,\"0,1\"\n2,1.234,\"0,1\"\n"), ElementsAre(987, 1.234));
  EXPECT_THAT(times("bs;ms\n1;1,234\n2;1,234,567\n"), ElementsAre(1234, 1'234'567));
  EXPECT_THAT(times("bs;ms\n1.024;5\n"), ElementsAre(5));
  EXPECT_EQ(rows().at(0).spec[Key::batch], 1024);
  EXPECT_THAT(refusal("bs;ms\n1.000;5\n"), HasSubstr("bs '1.000' may mark decimals or thousands"));
}

TEST_F(CsvImport, WhereReadsNumbersAsTheFileWritesThem) {
  const std::string text = "bs;ms;cards\n512;1,5;0\n1.024;7,5;0,1\n";
  EXPECT_THAT(times(text, "--where 'ms<5'"), ElementsAre(1.5));
  EXPECT_THAT(times(text, "--where 'bs>1000'"), ElementsAre(7.5));
  EXPECT_THAT(times(text, "--where cards=0,1"), ElementsAre(7.5));
}

TEST_F(CsvImport, ARowsTextNeverMakesTheFileLookLikeAProfile) {
  ASSERT_EQ(import_text("bs,ms,gpu\n1,10,case backend direction\n", "--column device=gpu").status, 0);
  EXPECT_EQ(scratch.run("dnnsweep show out.csv").status, 0);
}

TEST_F(CsvImport, RefusesATimeThatNoStepTakes) {
  for (const char* ms : {"1e-320", "1e-7", "1e11", "1.7976931348e308"})
    EXPECT_THAT(refusal(fmt::format("bs,ms\n1,{}\n", ms)), HasSubstr("in.csv:2: a step would take"));
  scratch.run("echo T4,64,4,float16,1e-320 >>theirs.csv");
  EXPECT_THAT(import("--column examples_per_s=t").err, HasSubstr("theirs.csv:8: a step would take inf ms"));
}

}  // namespace
}  // namespace dnnsweep::testing
