#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "suite/results/columns.hpp"
#include "tests/support/command.hpp"
#include "tests/support/sample_rows.hpp"

namespace dnnsweep {
namespace {

using ::testing::HasSubstr;
using namespace dnnsweep::testing;

constexpr const char* sample = R"({
  "labels": ["layer_2-node_10-input_20-output_5-bs_4"], "example_per_sec": [2000], "flops": [1],
  "err_jobs": ["layer_2-node_10-input_20-output_5-bs_8", "layer_2-node_10-input_20-output_5-bs_16"],
  "states": ["OOM", "no error but not finished"]})";

class Import : public ::testing::Test {
 protected:
  Outcome run(const std::string& json, const std::string& options) const {
    folder.write("in.json", json);
    return folder.run("dnnsweep import in.json " + options);
  }

  Scratch folder;
};

TEST_F(Import, TakesTheRateAndCountsTheWorkItself) {
  const Outcome outcome = run(sample, "--platform tpu-v2 -o out.csv");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const std::vector<Row> rows = read_results(folder.path() / "out.csv");
  ASSERT_EQ(rows.size(), 3);
  const Row& row = rows[0];
  EXPECT_EQ(row.id,
            "fc/layers=2/nodes=10/input=20/output=5/batch=4/train/bf16/rmsprop/learning_rate=0.001/seed=42");
  EXPECT_EQ(row.step_ms, 2);
  EXPECT_EQ(row.examples_per_s, 2000);
  EXPECT_EQ(row.params, 210 + 110 + 55);
  EXPECT_EQ(row.step_flops, 2 * 4 * (2 * 200 + 3 * 100 + 3 * 50));
  EXPECT_EQ(row.source, "imported");
  EXPECT_FALSE(row.loss || row.grad_norm || row.loss_after);
  EXPECT_EQ(rows[1].status, Status::out_of_memory);
  EXPECT_EQ(rows[2].status, Status::failed);
  EXPECT_THAT(rows[2].message, HasSubstr("not finished"));
}

TEST_F(Import, KnowsThePapersPlatformsAndTakesAnyOther) {
  const auto expect = [&](const std::string& options, Precision precision, double peak, double bandwidth) {
    const Row row = parse_results(options, run(sample, "--platform " + options).out).at(0);
    EXPECT_EQ(row.spec.settings().precision, precision) << options;
    EXPECT_EQ(row.peak_gflops_per_s, peak) << options;
    EXPECT_EQ(row.bandwidth_gb_per_s, bandwidth) << options;
  };
  expect("tpu-v2", Precision::bf16, 180'000, 2400);
  expect("tpu-v3", Precision::bf16, 420'000, 3600);
  expect("V100", Precision::fp16, 125'000, 900);
  expect("v100 --precision fp32 --peak-tflops 15", Precision::fp32, 15'000, 900);
  expect("mine --precision tf32 --peak-tflops 0.5 --bandwidth-gb 30", Precision::tf32, 500, 30);
}

TEST_F(Import, NamesWhatIsWrongAndWritesNothing) {
  const auto expect = [&](const std::string& json, const std::string& platform, const std::string& cause) {
    const Outcome outcome = run(json, "-o out.csv --platform " + platform);
    EXPECT_EQ(outcome.status, 2) << json;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_FALSE(std::filesystem::exists(folder.path() / "out.csv"));
  };
  const auto job = [](const char* label, const char* rate) {
    return fmt::format(R"({{"labels": ["{}"], "example_per_sec": [{}]}})", label, rate);
  };
  const char* good = "layer_2-node_1-input_1-output_1-bs_4";
  expect(sample, "mine", "needs --precision, --peak-tflops and --bandwidth-gb");
  expect(sample, "v100 --precision int8", "--precision");
  expect(sample, "v100 --peak-tflops 0", "above 0");
  expect("{", "v100", "in.json: is not JSON");
  expect("[]", "v100", "not a ParaDnn result file");
  expect(R"({"labels": []})", "v100", "lists no jobs");
  expect(job(good, ""), "v100", "same length");
  expect(job(good, "0"), "v100", "labels[0]");
  expect(job(good, "null"), "v100", "example_per_sec must be a number above 0");
  expect(job(good, "NaN"), "v100", "example_per_sec must be a number above 0");
  expect(job(good, "1e-300"), "v100", "not between a nanosecond and a year");
  expect(job(good, "[1]"), "v100", "example_per_sec[0] must be text or a number");
  expect(R"({"labels": [], "labels": []})", "v100", "'labels' is given twice");
  expect(job("block_1-filtersz_16-bs_64", "1"), "v100", "not the name of a fully connected job");
  expect(job("layer_2-node_1-input_1-output_1", "1"), "v100", "batch");
}

TEST_F(Import, TakesPythonsNumbersThatAreNotFinite) {
  const Outcome outcome =
      run(R"({"labels": ["layer_2-node_1-input_1-output_1-bs_4"], "example_per_sec": [2000.0],
      "intensity": [NaN, Infinity, -Infinity],
      "err_jobs": ["layer_2-node_1-input_1-output_1-bs_8"], "states": ["the \" loss is NaN"]})",
          "--platform v100");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const std::vector<Row> rows = parse_results("out", outcome.out);
  EXPECT_EQ(rows.at(0).step_ms, 2);
  EXPECT_EQ(rows.at(1).message, "ParaDnn: the \" loss is NaN");
}

TEST_F(Import, KnowsOutOfMemoryInAnyLetterCase) {
  const Outcome outcome =
      run(R"({"labels": [], "err_jobs": ["layer_2-node_1-input_1-output_1-bs_8"], "states": [" oom"]})",
          "--platform v100");
  EXPECT_EQ(parse_results("out", outcome.out).at(0).status, Status::out_of_memory);
}

TEST_F(Import, RefusesDeepNestingInOneLine) {
  const std::string label = std::string(100'000, '[') + std::string(100'000, ']');
  const Outcome outcome = run(R"({"example_per_sec": [1], "labels": [)" + label + "]}", "--platform v100");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_EQ(outcome.err, "dnnsweep: in.json: nested over the limit of 50 levels\n");
}

TEST_F(Import, ReplacesAnEarlierImportButNoMeasurement) {
  const std::string measured = format_results(std::vector{timed_row(fc_id(8, 1), "a", 1)});
  for (const std::string& content : {measured, measured.substr(0, measured.size() - 20)}) {
    folder.write("measured.csv", content);
    EXPECT_EQ(run(sample, "--platform v100 -o measured.csv").status, 2);
    EXPECT_EQ(folder.read("measured.csv"), content);
  }
  EXPECT_EQ(run(sample, "--platform v100 -o in.json").status, 2);
  EXPECT_EQ(run(sample, "--platform v100 -o out.csv").status, 0);
  EXPECT_EQ(run(sample, "--platform tpu-v2 -o out.csv").status, 0);
}

}  // namespace
}  // namespace dnnsweep
