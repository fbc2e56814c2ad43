// The whole path, with the real oneDNN worker.
#include "tests/support/onednn.hpp"
#include "tests/support/fake_sweep.hpp"

namespace dnnsweep::testing {
namespace {

class RealSweep : public FakeSweep {
 protected:
  RealSweep() {
    scratch.write("sweep.yaml", R"(
backends: [onednn]
measure: {rounds: 2, repeats: 2, warmup: 1ms, sample_time: 1ms}
sweeps:
  - {model: fc, layers: 2, nodes: 67, input: 129, output: 11, batch: 33}
  - {model: cnn, block: residual, blocks: 1, filters: 16, image: 33, output: 5, batch: 3}
  - {model: rnn, cell: gru, layers: 2, embedding: 33, length: 4, vocab: 13, batch: 5}
)");
  }

  static auto fingerprint(const Row& row) {
    return std::tuple(row.id, row.loss, row.grad_norm, row.loss_after);
  }
};

TEST_F(RealSweep, ACasesFingerprintDependsOnNeitherTheSweepNorTheEnvironment) {
  SKIP_WITHOUT_ONEDNN();
  const Outcome outcome = run();
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const std::vector<Row> together = rows();
  ASSERT_THAT(together, SizeIs(3));
  std::string reversed;
  for (const Row& row : together) {
    EXPECT_GT(row.step_ms, 0);
    EXPECT_GT(row.utilisation, 0);
    EXPECT_LT(row.loss_after, row.loss);
    EXPECT_THAT(row.message, Not(HasSubstr("the rounds")));
    reversed.insert(0, " --case " + row.id);
  }
  ASSERT_EQ(run("--overwrite --case squeezenet/image=64/batch=64/infer" + reversed,
                "ONEDNN_DEFAULT_FPMATH_MODE=BF16 DNNL_DEFAULT_FPMATH_MODE=BF16")
                .status,
            0);
  const std::vector<Row> again = rows();
  for (std::size_t i = 0; i < together.size(); ++i) {
    EXPECT_EQ(fingerprint(again.at(i)), fingerprint(together[i]));
    EXPECT_EQ(again[i].kernels, together[i].kernels);
  }
}

TEST_F(RealSweep, ACaseThatCannotFitIsARowAndVariablesAreRecorded) {
  SKIP_WITHOUT_ONEDNN();
  const Outcome outcome =
      run("--case fc/layers=1/nodes=4/input=3/output=2/batch=1 --case "
          "fc/layers=128/nodes=200000/input=3/output=2/batch=2",
          "OMP_WAIT_POLICY=passive");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  ASSERT_THAT(statuses(), ElementsAre("ok", "out_of_memory"));
  EXPECT_THAT(rows()[0].environment, HasSubstr("OMP_WAIT_POLICY=passive"));
}

}  // namespace
}  // namespace dnnsweep::testing
