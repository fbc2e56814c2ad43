// The models `hf` and `module`, from the command line and within the PyTorch worker.
#include <gmock/gmock.h>

#include "suite/results/columns.hpp"
#include "tests/backends/python/frameworks.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::HasSubstr;

class Sources : public ::testing::Test {
 protected:
  void SetUp() override {
    if (is_absent("torch")) GTEST_SKIP() << "no Python has torch";
    scratch.write("models/sizes.py", "INPUTS = 8\n");
    scratch.write("models/net.py", R"(import torch, sizes
open("ran", "w").close()
def make(batch, width):
    assert width < 9, "too wide"
    return torch.nn.Linear(sizes.INPUTS, width), (torch.randn(batch, sizes.INPUTS),)
)");
    scratch.write("my.yaml", R"(
threads: 1
measure: {rounds: 2, repeats: 2, warmup: 1ms, sample_time: 1ms}
sweeps: [{model: module, from: "models/net.py:make", args: {width: [4, 9]}, batch: 2}]
)");
  }

  bool has_transformers() const {
    return scratch.run("dnnsweep-backend-torch --python -c 'import transformers'").status == 0;
  }
  void expect_script_to_pass(const std::string& name) const {
    const Outcome run = scratch.run("OMP_NUM_THREADS=1 dnnsweep-backend-torch --python -B " +
                                    shell_word(source_dir() / "tests/backends/python" / name));
    EXPECT_EQ(run.status, 0) << run.err;
  }
  /// Whether the module's file has run since the last call.
  bool has_run() const { return std::filesystem::remove(scratch.path() / "ran"); }

  Scratch scratch;
};

TEST_F(Sources, SlowModulesInTheWorker) { expect_script_to_pass("torch_modules.py"); }

TEST_F(Sources, SlowHfInTheWorker) {
  if (!has_transformers()) GTEST_SKIP() << "that Python has no transformers";
  expect_script_to_pass("torch_hf.py");
}

TEST_F(Sources, SlowOnlyAConfigRunsAModule) {
  EXPECT_EQ(scratch.run("dnnsweep run my.yaml -o new.csv").status, 1);
  std::vector<Row> rows = read_results(scratch.path() / "new.csv");
  std::ranges::sort(rows, {}, &Row::id);
  ASSERT_EQ(rows.size(), 2);
  const Row& good = rows.front();
  EXPECT_EQ(good.backend, "torch");
  EXPECT_EQ(good.params, 36);
  EXPECT_EQ(good.step_flops, 2 * 2 * 2 * 32);
  EXPECT_FALSE(good.step_bytes);
  EXPECT_LT(good.loss_after.value_or(99), good.loss.value_or(0));
  EXPECT_EQ(good.checksum.size(), checksum_size);
  EXPECT_EQ(rows.back().status, Status::failed);
  EXPECT_THAT(rows.back().message, HasSubstr("models/net.py:4: AssertionError: too wide"));
  EXPECT_FALSE(rows.back().params);
  EXPECT_TRUE(has_run());

  Row fast = good;  // so that the new row looks slower
  fast.run_id = "earlier";
  fast.step_ms = fast.step_ms_min = 1e-4;
  fast.round_ms = fast.round_ms_min = {1e-4, 1e-4};
  scratch.write("base.csv", format_results(std::vector{fast}));
  const std::string remeasure = "dnnsweep compare base.csv new.csv --remeasure --rounds 3 --patience 0";
  EXPECT_THAT(scratch.run(remeasure).err, HasSubstr("a module runs only if --config names"));
  EXPECT_THAT(scratch.run("dnnsweep run --resume -o new.csv --case " + good.id).err,
              HasSubstr("give the config"));
  EXPECT_THAT(scratch.run("dnnsweep run my.yaml -o new.csv --resume").err,
              HasSubstr("Resuming after 2 rows"));
  EXPECT_EQ(scratch.run("dnnsweep report new.csv -o page.html").status, 0);
  EXPECT_FALSE(has_run());
  EXPECT_THAT(scratch.run(remeasure + " --config my.yaml").out, HasSubstr("slower"));
  EXPECT_TRUE(has_run());
}

TEST_F(Sources, AnyOtherWorkerIsUnsupported) {
  scratch.run("dnnsweep run my.yaml --backend onednn -o new.csv");
  const std::vector<Row> rows = read_results(scratch.path() / "new.csv");
  EXPECT_EQ(std::ranges::count(rows, Status::unsupported, &Row::status), 2);
  EXPECT_FALSE(has_run());
}

TEST_F(Sources, SlowPlanCountsWhatCanBeBuilt) {
  if (!has_transformers()) GTEST_SKIP() << "that Python has no transformers";
  scratch.write("llama.json", R"({"model_type": "llama"})");  // the library's defaults are Llama-7B's
  scratch.write("mine.json", R"({"model_type": "mine"})");
  scratch.write("hf.yaml",
                "sweeps: [{model: hf, from: [llama.json, mine.json], length: 8, batch: 1, mode: decode}]");
  const Outcome plan = scratch.run("dnnsweep plan hf.yaml --memory 20GB -o -");
  EXPECT_EQ(plan.status, 1);
  EXPECT_THAT(plan.out, HasSubstr(",6738415616,"));
  EXPECT_THAT(plan.err, HasSubstr("has no model_type 'mine'"));
  EXPECT_THAT(plan.err, HasSubstr("1 cannot be built; 1 will not fit"));
}

}  // namespace
}  // namespace dnnsweep::testing
