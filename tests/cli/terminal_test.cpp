// What the commands show on a terminal: tables, progress and colour. Also --quiet.
#include <sstream>

#include "suite/io/screen.hpp"
#include "tests/support/fake_sweep.hpp"
#include "tests/support/onednn.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;

class Terminal : public FakeSweep {
 protected:
  /// Both output streams of a command that runs in a pseudo-terminal.
  std::string shown(const std::string& command, const std::string& variables = "TERM=dumb",
                    int columns = 120) const {
    const std::string line = fmt::format("stty cols {} -onlcr; {} {}", columns, variables, command);
    return scratch
        .run(fmt::format("env -u NO_COLOR SHELL=/bin/bash script -qec {} /dev/null </dev/null",
                         shell_word(line)))
        .out;
  }

  static void expect_fits(const std::string& text, std::size_t columns = 100) {
    EXPECT_THAT(text, HasSubstr("\n"));
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) ASSERT_LE(text_width(line), columns) << line;
  }

  /// Writes a.csv and b.csv. In b.csv the cases of batch 8 are twice as slow.
  void measure_nightly_twice() const {
    const std::string run =
        "dnnsweep run nightly --backend fake=fake-worker --threads 1 --set rounds=2 -q -o ";
    ASSERT_EQ(scratch.run(run + "a.csv && FAKE_STEP_MS_8=2 " + run + "b.csv").status, 0);
  }
};

TEST_F(Terminal, PrintsConstantKeysOnceAndVaryingOnesAsColumns) {
  EXPECT_THAT(
      shown("dnnsweep run sweep.yaml -o out.csv --set rounds=1", "TERM=dumb FAKE_STEP_MS=2.5"),
      ContainsRegex(
          "\nfc layers=1 nodes=4 input=3 output=2 train fp32\nbatch +step ms [^\n]*\n[- ]+\n +1 +2.50 "));
}

TEST_F(Terminal, PlansOfMixedModelsFit) {
  for (const char* preset :
       {"default", "nightly", "real-world", "yardstick", "llm", "paradnn-cnn --set sample=50"}) {
    SCOPED_TRACE(preset);
    const std::string text = shown(fmt::format("dnnsweep plan {} --backend fake=fake-worker", preset));
    EXPECT_THAT(text, AllOf(HasSubstr("params"), Not(HasSubstr("/batch="))));
    expect_fits(text);
  }
}

TEST_F(Terminal, NamesABooleanKeyAndLeavesOutOneThatIsFalse) {
  const std::string id =
      "llama/layers=1/embedding=8/length=4/vocab=9/heads=2/feed_forward=8/tied=true/batch=1";
  EXPECT_THAT(shown("dnnsweep plan --backend fake=fake-worker --case " + id),
              AllOf(HasSubstr("tied=true"), Not(HasSubstr("false"))));
}

TEST_F(Terminal, ANarrowTerminalSplitsATableByAKey) {
  const std::string text =
      shown("dnnsweep plan nightly --backend fake=fake-worker --set model=cnn", "TERM=dumb", 70);
  EXPECT_THAT(text, AllOf(HasSubstr("cnn output=100 residual "), HasSubstr("cnn output=100 bottleneck ")));
  expect_fits(text, 70);
}

TEST_F(Terminal, CompareShowsRegressionsFirstAndCalibrateFits) {
  measure_nightly_twice();
  const std::string text = shown("dnnsweep compare a.csv b.csv --gate");
  expect_fits(text);
  EXPECT_THAT(text, ::testing::StartsWith("cnn "));
  EXPECT_LT(text.rfind(" slower  "), text.find("\nfc "));
  const std::string calibration = shown("dnnsweep calibrate --from a.csv b.csv");
  EXPECT_THAT(calibration, HasSubstr("With two builds"));
  expect_fits(calibration);
}

TEST_F(Terminal, LongNotesBecomeWrappedFootnotes) {
  const std::string text = shown("dnnsweep check --backend fake=fake-worker --model fc,cnn");
  EXPECT_THAT(text, ContainsRegex("FAILED [^\n]* \\[1\\]\n"));
  EXPECT_THAT(text, HasSubstr("\n[1] "));
  expect_fits(text);
}

TEST_F(Terminal, ProfileAndInfoFit) {
  SKIP_WITHOUT_ONEDNN();
  const std::string profile = shown(
      "dnnsweep profile --backend onednn --case "
      "cnn/output=10/bottleneck/blocks=1/filters=4/image=32/batch=2");
  EXPECT_THAT(profile, HasSubstr("The kernels sum to"));
  expect_fits(profile);
  const std::string info = shown("cp $(command -v dnnsweep) . && TERM=dumb PATH=$PWD ./dnnsweep info", "");
  EXPECT_THAT(info, HasSubstr("paradnn-fc"));
  expect_fits(info);
}

TEST_F(Terminal, ProgressCountsRoundsAndNamesWhatVaries) {
  const std::string text = shown("dnnsweep run sweep.yaml -o out.csv --set rounds=2", "TERM=xterm");
  EXPECT_THAT(text,
              ContainsRegex(
                  "\r\033\\[K\\[[# ]+\\] 1/6 rounds[^\r]*: fc batch=2; round 1 of 2, fake \\(1 thread\\)\r"));
}

TEST_F(Terminal, ColourHonoursTheEnvironmentAndNeverReachesAFile) {
  const std::string failing = "dnnsweep run sweep.yaml -o out.csv --overwrite --set rounds=1";
  EXPECT_THAT(shown(failing, "TERM=xterm FAKE_FAULT_2=failed"), HasSubstr(" \033[31mfailed\033[0m"));
  EXPECT_THAT(shown(failing, "TERM=xterm NO_COLOR=1 FAKE_FAULT_2=failed"),
              Not(ContainsRegex("\033\\[[0-9]+m")));
  EXPECT_THAT(shown(failing, "TERM=dumb FAKE_FAULT_2=failed"), Not(HasSubstr("\033")));

  ASSERT_EQ(scratch.run("dnnsweep run sweep.yaml -o good.csv --set rounds=1").status, 0);
  EXPECT_THAT(shown("dnnsweep compare good.csv out.csv -o table.txt", "TERM=xterm"),
              HasSubstr("\033[31mfailed"));
  EXPECT_EQ(scratch.read("table.txt"), scratch.run("dnnsweep compare good.csv out.csv").out);
  EXPECT_THAT(scratch.read("table.txt"), AllOf(HasSubstr("/batch=2/train"), Not(HasSubstr("\033"))));
}

using Quiet = FakeSweep;

// The mock is a GPU, because a busy CPU would add a warning.
TEST_F(Quiet, LeavesWarningsErrorsAndRequestedData) {
  for (const char* arguments :
       {"run sweep.yaml -o a.csv -q", "--quiet plan sweep.yaml -o plan.csv", "merge a.csv -o b.csv -q",
        "compare a.csv b.csv --gate -q", "compare a.csv b.csv -o c.csv -q", "report a.csv -o a.html -q"}) {
    const Outcome outcome = scratch.run(fmt::format("FAKE_GPU=1 dnnsweep {}", arguments));
    EXPECT_EQ(outcome.status, 0) << arguments;
    EXPECT_EQ(outcome.out + outcome.err, "") << arguments;
  }
  EXPECT_THAT(scratch.run("dnnsweep plan sweep.yaml -q").out, HasSubstr("/batch=3/train"));
  EXPECT_THAT(scratch.run("dnnsweep compare a.csv b.csv -q").out, HasSubstr("/batch=3/train"));

  const Outcome failing = run("-q --threads 1 --set rounds=1", "FAKE_GPU=1 FAKE_FAULT_2=failed");
  EXPECT_EQ(failing.out, "");
  EXPECT_THAT(failing.err, ContainsRegex("^warning: --threads [^\n]*\nfailed: [^\n]*batch=2[^\n]*\n$"));
  const Outcome check = scratch.run("FAKE_GPU=1 dnnsweep check -q --backend fake=fake-worker --model fc");
  EXPECT_EQ(check.out, "");
  EXPECT_THAT(check.err, ::testing::StartsWith("FAILED: fc/"));
}

}  // namespace
}  // namespace dnnsweep::testing
