// The benchdnn lines of a profile, against what oneDNN itself says that it ran.
#include <gmock/gmock.h>

#include <regex>
#include <set>

#include "suite/results/profile_file.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::HasSubstr;

std::set<std::string> matches(const std::string& text, const std::string& pattern) {
  const std::regex expression(pattern);
  std::set<std::string> found;
  for (auto match = std::sregex_iterator(text.begin(), text.end(), expression);
       match != std::sregex_iterator(); ++match)
    found.insert(match->str(1));
  return found;
}

class Benchdnn : public ::testing::Test {
 protected:
  /// Gives the table, and keeps oneDNN's log.
  std::string profile(const std::string& id, const std::string& options = "") {
    const Outcome done = scratch.run(
        "ONEDNN_VERBOSE=1 DNNSWEEP_WORKER_OUTPUT=1 dnnsweep profile --backend onednn --threads 1 --set "
        "rounds=1 "
        "--set repeats=1 --set warmup=0 --set sample_time=0 --benchdnn --case " +
        id + " " + options);
    EXPECT_EQ(done.status, 0) << done.err.substr(0, 1000);
    log = done.err;
    return done.out;
  }

  Scratch scratch;
  std::string log;
};

TEST_F(Benchdnn, HasTheProblemOfEveryConvolutionPoolAndMatmul) {
  const std::string lines = profile("cnn/residual/blocks=1/filters=8/image=20/output=5/batch=2");
  const std::string windows = "((g\\d+)?mb\\d+_?ic\\w+)", matrices = "[ ,](\\d+x\\d+:\\d+x\\d+)";
  EXPECT_GE(matches(log, windows).size(), 10);  // its 1 x 1 convolutions are matmuls
  EXPECT_EQ(matches(lines, windows), matches(log, windows));
  EXPECT_EQ(matches(lines, matrices), matches(log, matrices));
  EXPECT_THAT(matches(log, "blocked:(\\w+):"), ::testing::IsSupersetOf(matches(lines, "tag=(?!any)(\\w+)")));
  EXPECT_THAT(matches(lines, "--conv .*--dir=(\\w+)"), ::testing::ElementsAre("BWD_D", "BWD_W", "FWD_D"));
}

TEST_F(Benchdnn, OnlyAGroupedConvolutionHasGroups) {
  const std::string lines = profile("mobilenet/image=32/output=5/batch=1/infer");
  const std::string problems = "((g\\d+)?mb\\d+_ic\\d+oc\\d+)";
  EXPECT_THAT(matches(lines, problems), ::testing::IsSupersetOf({"mb1_ic3oc32", "g32mb1_ic32oc32"}));
  EXPECT_EQ(matches(lines, problems), matches(log, problems));
}

TEST_F(Benchdnn, HasThePostOpsTheStridesAndTheOtherPrimitives) {
  EXPECT_THAT(profile("fc/layers=1/nodes=24/input=16/output=5/batch=2/infer"),
              HasSubstr("--attr-post-ops=eltwise_relu:0:0 --bia-dt=f32 --bia_mask=2 2x16:16x24\n"));
  EXPECT_THAT(profile("rnn/gru/layers=1/embedding=8/length=3/vocab=9/batch=2"),
              ::testing::ContainsRegex("--prop=BWD_DW --alg=LBR_GRU [^\n]* l1t3mb2sic8\n"));
  const std::string transformer =
      profile("transformer/layers=1/embedding=8/length=3/vocab=9/heads=2/batch=2");
  for (const char* part : {"--strides=24x1:1x24: 3x4:4x3\n", "--flags=CH 6x8\n", "--alg=eltwise_gelu_erf"})
    EXPECT_THAT(transformer, HasSubstr(part));
}

TEST_F(Benchdnn, TheTableIsCutToTheSlowestAndTheFileIsWhole) {
  const std::string table =
      profile("fc/layers=2/nodes=8/input=100000/output=5/batch=2/infer", "--top 1 -o p.csv");
  EXPECT_THAT(
      table, ::testing::AllOf(HasSubstr("2x100000, 8x100000, 8 -> 2x8"), HasSubstr("and 2 more operations")));
  const Profile saved = parse_profiles("p.csv", scratch.read("p.csv")).at(0);
  EXPECT_EQ(saved.operations.at(2).shapes, "2x8, 5x8, 5 -> 2x5");
  EXPECT_THAT(saved.operations.at(2).benchdnn, ::testing::StartsWith("OMP_NUM_THREADS=1 benchdnn --matmul"));
}

}  // namespace
}  // namespace dnnsweep::testing
