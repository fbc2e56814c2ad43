// The quantised precisions in PyTorch and JAX, on whole models.
#include <gmock/gmock.h>

#include "tests/backends/python/frameworks.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::HasSubstr;

const std::string folded_cnn = "cnn/output=1000/residual/blocks=2/filters=16/image=64/batch=2/infer/int8";
const std::string decoder =
    "transformer/layers=2/embedding=48/length=17/vocab=99/heads=3/batch=2/decode/int8";

std::string check(const std::string& options) { return Scratch().run("dnnsweep check " + options).out; }

TEST(QuantisedTorch, GoldenCasesOfTheFamiliesAgree) {
  if (is_absent("torch")) GTEST_SKIP() << "no Python has torch";
  EXPECT_THAT(check("--backend torch --precision int8,w8a16,w4a16 --model fc,cnn,transformer,llama"),
              HasSubstr("20 passed, 0 failed, 0 skipped"));
}

TEST(QuantisedTorch, SlowCompiledStepsAgree) {
  if (is_absent("torch")) GTEST_SKIP() << "no Python has torch";
  EXPECT_THAT(check("--backend torch-compile --precision w8a16,w4a16"),
              HasSubstr("6 passed, 0 failed, 0 skipped"));
  EXPECT_THAT(check(fmt::format("--backend torch-compile --case {} --case {}", folded_cnn, decoder)),
              HasSubstr("2 passed, 0 failed, 0 skipped"));
}

TEST(QuantisedTorch, AProfileNamesTheConvolutionOfAFoldedNorm) {
  if (is_absent("torch")) GTEST_SKIP() << "no Python has torch";
  Worker worker = start("torch");
  const Graph graph = graph_of(folded_cnn);
  worker.load(graph);
  for (const KernelTime& time : worker.profile(1))
    EXPECT_EQ(time.kernel, op_name(graph.nodes.at(time.node.value()).op));
}

TEST(QuantisedJax, GoldenCasesAgreeOrAreRefusedWithTheReason) {
  if (is_absent("jax")) GTEST_SKIP() << "no Python has jax";
  EXPECT_THAT(check(fmt::format("--backend jax --device cpu --case {} --case {}", folded_cnn, decoder)),
              AllOf(HasSubstr("1 passed, 0 failed, 1 skipped"), HasSubstr("JAX has no int8 convolution")));
}

TEST(QuantisedFrameworks, SlowHaveCeilings) {
  for (const char* backend : {"torch", "jax"}) {
    if (is_absent(backend)) GTEST_SKIP() << "no Python has " << backend;
    EXPECT_GT(start(backend).ceilings(Precision::int8).flops_per_s, 0);
  }
}

TEST(MockCuda, EightBitKernelsOfAGpuAgreeWithFloats) {
  for (const std::string backend : {"torch", "jax"}) {
    if (is_absent(backend)) GTEST_SKIP() << "no Python has " << backend;
    expect_to_pass(backend, "eight_bits_on_cuda.py",
                   {{"fc", "fc/layers=2/nodes=37/input=101/output=50/batch=3/infer"},
                    {"experts", small_mixture + "/infer"},
                    {"cnn", "cnn/output=50/residual/blocks=1/filters=16/image=32/batch=2/infer"}},
                   backend == "torch" ? "Torch" : "Jax");
  }
}

}  // namespace
}  // namespace dnnsweep::testing
