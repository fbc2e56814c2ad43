// The GPU bundle: its run.sh with fake workers, and the real bundle as far as it runs without a GPU.
#include <gmock/gmock.h>

#include "tests/support/command.hpp"
#include "tests/support/onednn.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

/// The real program, with the fake worker for each GPU backend. It only pretends to check.
constexpr const char* mock_dnnsweep = R"sh(#!/bin/sh
echo "$DNNSWEEP_CUDNN_VARIANTS $* in $LD_LIBRARY_PATH with $(ls "$TORCHINDUCTOR_CACHE_DIR" 2>/dev/null)" >>calls.txt
case $* in
  check*"$WRONG --ranks"*) [ -z "$WRONG" ] || { echo '6 passed, 2 failed' && exit 1; } ;;
  *"$HANGS"*) [ -z "$HANGS" ] || exec sleep 60 ;;
esac
case $* in
  check*'cnn --precision fp8'*) exec echo '6 passed, 0 failed, 2 skipped' ;;
  check*) exec echo '8 passed, 0 failed, 0 skipped' ;;
  *cores=*) mkdir -p "$TORCHINDUCTOR_CACHE_DIR" && touch "$TORCHINDUCTOR_CACHE_DIR/a.best_config" ;;
  *"--backend torch "*) export FAKE_STEP_MS=3 FAKE_LOSS="${TORCH_LOSS:-2}" ;;
esac
for word; do
  shift
  case $word in cudnn | torch | torch-compile) word=$word=fake-worker ;; esac
  set -- "$@" "$word"
done
FAKE_GPU=1 exec "$REAL" "$@"
)sh";

constexpr const char* mock_ops_test = R"(#!/bin/sh
[ "$1" = --gtest_list_tests ] && exec printf 'Gpu/Ops.\n  Agree/cudnn_fp32  # a comment\n  Agree/cudnn_bf16\n  Agree/cudnn_fp16\n'
[ "$1" != --gtest_filter=Gpu/Ops.Agree/cudnn_fp16 ] || echo '[  SKIPPED ] 1 test.'
[ "$1" != --gtest_filter=Gpu/Ops.Agree/cudnn_bf16 ] || kill -KILL $$
)";

class GpuTrial : public ::testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_ONEDNN();
    // The interpreter itself starts several times faster than a version manager's wrapper.
    python = scratch.run("python3 -c 'import sys; print(end=sys.executable)'").out;
    if (python.empty()) GTEST_SKIP() << "there is no python3";
    scratch.write("tree/bin/dnnsweep", mock_dnnsweep);
    scratch.write("tree/bin/ops_test", mock_ops_test);
    scratch.write("tiny.yaml",
                  "measure: {rounds: 1, repeats: 2, warmup: 0, sample_time: 0}\n"
                  "sweeps: [{model: fc, layers: 2, nodes: 8, input: 8, output: 4, batch: [2, 3]}]\n");
    scratch.run(
        "mkdir -p site/nvidia/cudnn/lib && chmod +x tree/bin/* && tar -czf dnnsweep.tar.gz -C tree . && cp " +
        shell_word(source_dir() / "scripts/experiments/gpu-trial.sh") + " run.sh");
  }

  Outcome trial(const std::string& options, const std::string& variables = "") const {
    return scratch.run(
        "rm -f calls.txt; REAL=$(command -v dnnsweep) XDG_CACHE_HOME=$PWD/cache DNNSWEEP_PYTHON=" +
        shell_word(python) + ' ' + variables + " sh run.sh --sweep tiny.yaml " + options);
  }

  Scratch scratch;
  std::string python;
};

TEST_F(GpuTrial, MeasuresAndComparesWithTheLibrariesOfTheWheels) {
  const Outcome outcome = trial("--stage yardstick,variants,profile,torch-compile,torch",
                                "PYTHONPATH=$PWD/site LD_LIBRARY_PATH=/the/driver");
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  EXPECT_THAT(outcome.out, ContainsRegex("cudnn.csv against gpu-trial/torch.csv.* 3\\.00"));
  EXPECT_EQ(scratch.run("LC_ALL=C ls gpu-trial | xargs").out,
            "cudnn.csv log.txt no-variants.csv profile.csv steps.txt torch-compile.csv torch.csv\n");
  EXPECT_THAT(scratch.read("calls.txt"), ContainsRegex("\nnone run [^\n]*no-variants.csv[^\n]*\n profile"));
  EXPECT_THAT(scratch.read("calls.txt"),
              AllOf(ContainsRegex("/site/nvidia/cudnn/lib:([^ ]*:)?/the/driver"), HasSubstr("cores="),
                    Not(ContainsRegex("--resume[^\n]*best_config"))));
}

TEST_F(GpuTrial, FailsOnAMismatch) {
  const Outcome outcome = trial("--stage yardstick,torch", "TORCH_LOSS=3");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, EndsWith("Two files have a mismatch.\n"));
}

TEST_F(GpuTrial, ContinuesAfterChecksThatFailCrashOrSkip) {
  const Outcome outcome = trial("--stage checks,yardstick", "WRONG='rnn --precision bf16'");
  EXPECT_EQ(outcome.status, 1);
  for (const char* line :
       {"cudnn_fp32\tok", "cudnn_bf16\tFAILED", "cudnn_fp16\tFAILED", "golden cnn fp8\tFAILED",
        "golden rnn bf16\tFAILED\t6 passed, 2 failed", "golden llama fp8\tok\t8 passed", "yardstick\tok"})
    EXPECT_THAT(outcome.out, HasSubstr(line));
}

TEST_F(GpuTrial, StopsInTimeAndContinuesWithWhatIsLeft) {
  const Outcome stopped = trial("--stage yardstick,torch,profile --seconds 4", "HANGS=torch.csv\\ --resume");
  EXPECT_EQ(stopped.status, 1);
  EXPECT_THAT(stopped.out, EndsWith("steps are unfinished: repeat this command.\n"));
  EXPECT_THAT(scratch.read("gpu-trial/steps.txt"),
              AllOf(HasSubstr("yardstick\tok"), Not(HasSubstr("torch"))));

  EXPECT_EQ(trial("--stage yardstick,torch,profile").status, 0);
  EXPECT_THAT(scratch.read("calls.txt"),
              AllOf(HasSubstr("torch.csv --resume"), Not(HasSubstr("cudnn.csv --resume"))));

  scratch.run("touch tree/changed && tar -czf dnnsweep.tar.gz -C tree .");
  EXPECT_THAT(trial("").err, HasSubstr("gpu-trial is from another bundle"));
}

TEST_F(GpuTrial, RefusesBadInputAndWritesNothing) {
  for (const auto& [options, message] : std::vector<std::pair<const char*, const char*>>{
           {"--stage check", "there is no stage 'check', only checks "},
           {"--seconds 0", "take an integer above 0"},
           {"--jobs", "--jobs needs a value"},
           {"--sweep missing.yaml", "missing.yaml"},
           {"--backend absent", "absent cannot run"}}) {
    const Outcome outcome = trial(options);
    EXPECT_EQ(outcome.status, 2) << options;
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_FALSE(exists(scratch.path() / "gpu-trial")) << options;
  }
}

TEST_F(GpuTrial, SlowBundleRunsFromAnyFolderAndPassesNothingWithoutAGpu) {
  const Outcome packed =
      scratch.run(shell_word(source_dir() / "scripts/experiments/gpu-bundle.sh") + " --no-build 'a bundle'");
  for (const char* lack : {"no sm_90 code", "the cuDNN backend is not built"})
    if (packed.err.find(lack) != std::string::npos) GTEST_SKIP() << packed.err;
  ASSERT_EQ(packed.status, 0) << packed.err;
  const std::string files = scratch.run("tar -tzf 'a bundle/dnnsweep.tar.gz'").out;
  EXPECT_THAT(files, AllOf(HasSubstr("bin/dnnsweep-backend-cudnn"), HasSubstr("stored/torch-compile.csv"),
                           HasSubstr("gpu-inference.yaml"), Not(ContainsRegex("cudnn-mock|libcu"))));

  const Outcome refused = scratch.run("CUDA_VISIBLE_DEVICES=-1 sh 'a bundle/run.sh'");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("cudnn cannot run"));

  const Outcome dry =
      scratch.run("sh 'a bundle/run.sh' --backend onednn --sweep tiny.yaml --stage yardstick,profile");
  EXPECT_EQ(dry.status, 0) << dry.out << dry.err;
}

}  // namespace
}  // namespace dnnsweep::testing
