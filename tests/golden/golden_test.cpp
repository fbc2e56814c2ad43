// The generator in this folder reproduces its rows of configs/golden.csv.
#include <gtest/gtest.h>

#include "models/graph/checksum.hpp"
#include "suite/io/csv_table.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep::testing {
namespace {

TEST(Generator, SlowReproducesTheCommittedRows) {
  const Scratch scratch;
  const std::string python = "dnnsweep-backend-torch --python -B ";
  if (scratch.run(python + "-c ''").status != 0) GTEST_SKIP() << "no Python has torch";
  const Outcome run = scratch.run(python + shell_word(source_dir() / "tests/golden/generate.py"));
  ASSERT_EQ(run.status, 0) << run.err;
  const CsvTable generated("the output", run.out, {"model"});
  const CsvTable committed("golden.csv", read_file(source_dir() / "configs/golden.csv"), {"model"});

  std::size_t next = 0;
  for (std::size_t row = 0; row < committed.size(); ++row) {
    const std::string model(committed.text(row, committed.find("model")));
    if (model != "retinanet" && model != "transformer_base") continue;
    ASSERT_LT(next, generated.size());
    for (const char* name : {"model", "output", "image", "length", "vocab", "batch", "mode", "optimizer",
                             "learning_rate", "seed", "params", "step_flops"}) {
      EXPECT_EQ(generated.text(next, generated.find(name)), committed.text(row, committed.find(name)))
          << name;
    }
    // The last printed digit may differ between processors.
    for (const char* name : {"loss", "grad_norm", "loss_after"}) {
      const double expected = committed.real(row, committed.find(name)).value_or(0);
      EXPECT_NEAR(generated.real(next, generated.find(name)).value_or(0), expected, 2e-8 * expected)
          << model << ' ' << name;
    }
    EXPECT_LT(checksum_distance(generated.reals(next, generated.find("checksum")),
                                committed.reals(row, committed.find("checksum"))),
              1e-5);
    ++next;
  }
  EXPECT_EQ(next, generated.size());
  EXPECT_EQ(next, 4);
}

}  // namespace
}  // namespace dnnsweep::testing
