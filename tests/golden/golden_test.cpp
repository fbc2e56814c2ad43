// The generator in this folder reproduces configs/golden.csv.
#include <gmock/gmock.h>

#include "tests/support/command.hpp"

namespace dnnsweep::testing {
namespace {

class Generator : public ::testing::Test {
 protected:
  void SetUp() override {
    if (scratch.run(python + "-c ''").status != 0) GTEST_SKIP() << "no Python has torch";
  }

  Outcome generate(const std::string& arguments) const {
    return scratch.run(python + shell_word(source_dir() / "tests/golden/generate.py") + ' ' + arguments);
  }

  /// Copies the header, and the rows of nine small cases: each family, experts, `w4a16`, and two ranks.
  void write_small_cases() const {
    scratch.run(
        "grep -E '^(model,|fc,1,|cnn.*,8,2,train|rnn.*gru,8,.*adam|transformer.*decode|llama,1,)|w4a16' " +
        shell_word(source_dir() / "configs/golden.csv") + " >small.csv");
  }

  const std::string python = "dnnsweep-backend-torch --python -B ";
  const Scratch scratch;
};

TEST_F(Generator, ReproducesSmallRowsAndNamesAWrongValue) {
  write_small_cases();
  scratch.run("sed -n '2s/,0.614271756,/,0.614271856,/p' small.csv >wrong.csv && cat wrong.csv >>small.csv");
  const Outcome run = generate("--check small.csv");
  EXPECT_EQ(run.status, 1) << run.err;
  EXPECT_EQ(
      run.out,
      "line 11 (fc): loss is '0.614271856', but should be '0.614271756'\n9 of 10 rows are reproduced\n");
}

TEST_F(Generator, SlowFillsInTheValuesOfNewCases) {
  write_small_cases();
  const std::string fc_case = scratch.run("head -n 2 small.csv").out;
  scratch.write("new.csv", fc_case.substr(0, fc_case.find(",26,192,")));
  EXPECT_EQ(generate("new.csv").out, fc_case);
}

TEST_F(Generator, SlowReproducesEveryRow) {
  const Outcome run = generate("--check");
  EXPECT_EQ(run.status, 0) << run.out << run.err;
}

}  // namespace
}  // namespace dnnsweep::testing
