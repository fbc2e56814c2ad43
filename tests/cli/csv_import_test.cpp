#include <gmock/gmock.h>

#include "suite/results/columns.hpp"
#include "tests/analysis/samples.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::AllOf;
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

}  // namespace
}  // namespace dnnsweep::testing
