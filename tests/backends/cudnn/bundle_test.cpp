// The GPU bundle: its trial with mock programs, and the real bundle as far as it runs without a GPU.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/support/command.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* mock_dnnsweep = R"(#!/bin/sh
case $1 in
  info) echo "$3 is a mock with libraries in $LD_LIBRARY_PATH" ;;
  plan) cp plan.csv "$4" ;;
  run) cp rows.csv "$4" ;;
  check) [ "$7" = "$WRONG" ] && echo '6 passed, 2 failed, 0 skipped' || echo '8 passed, 0 failed, 0 skipped' ;;
esac
)";

constexpr const char* mock_ops_test = R"(#!/bin/sh
[ "${1##*_}" = "$HANGS" ] && exec sleep 60
[ "${1##*_}" = "$CRASHES" ] && kill -KILL $$
[ "${1##*_}" = "$SKIPS" ] && result=SKIPPED || result=COMPLETED
echo '{"testsuites": [{"testsuite": [{"result": "'$result'"}]}]}' >"${2#*json:}"
)";

class GpuTrial : public ::testing::Test {
 protected:
  void SetUp() override {
    if (scratch.run("python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))'").status != 0)
      GTEST_SKIP() << "there is no python3 of 3.10 or later";
  }

  /// `rows` are the results of the mock sweep, whose cases are `large` and `small`.
  Outcome trial(const std::string& rows, const std::string& variables = "", int seconds = 100) {
    scratch.run("mkdir -p bin nvidia/cudnn/lib; rm -rf gpu-trial");
    scratch.write("bin/dnnsweep", mock_dnnsweep);
    scratch.write("bin/ops_test", mock_ops_test);
    scratch.write(
        "plan.csv",
        "case,model,mode,precision,batch,step_flops\nsmall,fc,train,bf16,1,9\nlarge,fc,train,bf16,512,100\n");
    scratch.write("rows.csv", "case,backend,device,status,step_ms,utilisation,loss\n" + rows);
    return scratch.run(fmt::format("chmod +x bin/*; cp {}/*.py .; {} python3 trial.py --seconds {}",
                                   shell_word(source_dir() / "scripts/experiments/gpu_trial"), variables,
                                   seconds));
  }

  const std::string large = "large,cudnn,mock,ok,2,0.8,7\nlarge,torch,mock,ok,3,0.5,7\n";
  const std::string small = "small,cudnn,mock,ok,1,0.01,7\n";
  const std::string all_good = large + small + "small,torch,mock,ok,4,0.01,7\n";
  Scratch scratch;
};

TEST_F(GpuTrial, PassesWhenEveryCheckPassesAndEveryTargetIsMet) {
  const Outcome outcome = trial(all_good, "LD_LIBRARY_PATH=/the/driver");
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  EXPECT_THAT(outcome.out, ContainsRegex("/nvidia/cudnn/lib:([^ ]*:)?/the/driver"));
  EXPECT_THAT(outcome.out, ContainsRegex("batch 512 +2.000 +3.000 +1.50 +80.0%"));
  EXPECT_THAT(outcome.out, ContainsRegex("peak FLOP/s +met +80.0%"));
  EXPECT_EQ(scratch.read("gpu-trial/summary.txt"), outcome.out);
  EXPECT_EQ(scratch.run("python3 trial.py").status, 2) << "an earlier trial must not be replaced";
}

TEST_F(GpuTrial, ContinuesAfterFailures) {
  const Outcome outcome = trial(all_good, "CRASHES=fp32 SKIPS=tf32 WRONG=bf16");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, ContainsRegex("op tests +CRASHED +skipped +passed +passed"));
  EXPECT_THAT(outcome.out, ContainsRegex("families +8 passed +8 passed +2 FAILED +8 passed"));
  EXPECT_THAT(outcome.out, ContainsRegex("PyTorch +met"));
  EXPECT_EQ(trial(all_good, "SKIPS=fp16").status, 1);
}

TEST_F(GpuTrial, TimesOutAHangAndStillSweeps) {
  const Outcome outcome = trial(all_good, "HANGS=fp16", 6);
  EXPECT_THAT(outcome.out, ContainsRegex("op tests.* TIMED OUT\n"));
  EXPECT_THAT(outcome.out, ContainsRegex("PyTorch +met"));
}

TEST_F(GpuTrial, MeetsNoTargetThatWasMissedOrNotMeasured) {
  for (const auto& [rows, line] : std::vector<std::pair<std::string, const char*>>{
           {large + small + "small,torch,mock,ok,0.99,0.01,7\n", "PyTorch +MISSED"},
           {large + small, "PyTorch +not measured"},
           {large + small + "small,torch,a CPU,ok,90,0.01,7\n", "PyTorch +not measured"},
           {large + small + "small,torch,mock,ok,4,0.01,8\n", "LOSSES DIFFER"},
           {small + "large,cudnn,mock,ok,2,0.74,7\n", "peak FLOP/s +MISSED"},
           {small + "large,cudnn,mock,crashed,,,\n", "peak FLOP/s +not measured"}}) {
    const Outcome outcome = trial(rows);
    EXPECT_EQ(outcome.status, 1) << rows;
    EXPECT_THAT(outcome.out, ContainsRegex(line));
  }
}

TEST_F(GpuTrial, SlowBundleRunsFromAnyFolderAndPassesNothingWithoutAGpu) {
  const Outcome packed =
      scratch.run(shell_word(source_dir() / "scripts/experiments/gpu-bundle.sh") + " --no-build 'a bundle'");
  ASSERT_EQ(packed.status, 0) << packed.err;
  const std::string files = scratch.run("tar -tzf 'a bundle/dnnsweep.tar.gz'").out;
  EXPECT_THAT(files, HasSubstr("bin/dnnsweep-backend-cudnn"));
  EXPECT_THAT(files, Not(ContainsRegex("cudnn-mock|libcu")));

  const Outcome outcome = scratch.run("CUDA_VISIBLE_DEVICES=-1 sh 'a bundle/run.sh'");
  EXPECT_EQ(outcome.status, 1) << outcome.err;
  EXPECT_THAT(outcome.out, ContainsRegex("op tests( +skipped){4}"));
  EXPECT_THAT(outcome.out, Not(ContainsRegex("passed| met")));
}

}  // namespace
}  // namespace dnnsweep::testing
