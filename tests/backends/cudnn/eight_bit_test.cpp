// int8 and fp8 on the mock, and their convolutions in the real cuDNN's planner.
#include <gmock/gmock.h>

#include "tests/backends/cudnn/golden_cases.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

class EightBits : public ::testing::TestWithParam<Precision> {
 protected:
  static void expect_golden_cases(bool real_world, int count) {
    Worker worker = start_mock();
    for (const Golden& golden : golden_cases(GetParam())) {
      if (family_of(golden.spec).real_world != real_world || golden.spec.model() == "rnn") continue;
      EXPECT_THAT(judge_on(worker, golden, GetParam()).faults, IsEmpty()) << golden.spec.id();
      --count;
    }
    EXPECT_EQ(count, 0);
  }

  static constexpr const char* cnn = "cnn/output=1000/residual/blocks=2/filters=16/image=64/batch=2/infer";
};

TEST_P(EightBits, GoldenCasesOfTheFamiliesAgree) { expect_golden_cases(false, 11); }
TEST_P(EightBits, SlowGoldenCasesOfTheRealModelsAgree) { expect_golden_cases(true, 6); }

TEST_P(EightBits, AgreeAfterTheSearchForVariants) {
  Worker worker = start_mock("", "");
  const Verdict verdict = judge_on(worker, golden_like(cnn), GetParam());
  EXPECT_THAT(verdict.faults, IsEmpty());
  EXPECT_THAT(verdict.loaded.notes,
              ::testing::ElementsAre("8-bit operands are padded with zeros to multiples of 16"));
}

TEST_P(EightBits, AgreeWithoutCublasEpilogues) {
  Worker worker = start_mock("no-epilogues");
  const Verdict verdict =
      judge_on(worker, golden_like("fc/layers=4/nodes=128/input=2000/output=1000/batch=1/infer"), GetParam());
  EXPECT_THAT(verdict.faults, IsEmpty());
  EXPECT_EQ(std::ranges::count(verdict.loaded.kernels, "dequantise"), 5);
}

TEST_P(EightBits, HaveH100EnginesForTheRealModels) {
  Worker worker = start_mock("h100,dry,mebibytes=80000");
  for (const std::string model : {"resnet50", "squeezenet", "densenet121", "mobilenet", "retinanet"}) {
    const Loaded loaded = worker.load(build_graph(case_of(model + "/batch=8/infer", GetParam())));
    worker.run(1);
    EXPECT_THAT(loaded.kernels, Contains(HasSubstr("conv_8_bit engine"))) << model;
    if (model != "resnet50") continue;
    EXPECT_THAT(loaded.notes, Not(Contains(HasSubstr("not fused"))));
    EXPECT_LE(std::ranges::count(loaded.kernels, "quantise"), 17);
  }
}

INSTANTIATE_TEST_SUITE_P(Mock, EightBits, ::testing::Values(Precision::int8, Precision::fp8),
                         [](const auto& test) { return std::string(name_of(test.param)); });

TEST(WeightOnly, IsRefusedWithTheReason) {
  Worker worker = start_mock();
  EXPECT_EQ(worker.description().precisions.at("fp8").support, Support::native);
  EXPECT_EQ(worker.description().precisions.at("w4a16").support, Support::unsupported);
  EXPECT_THAT([&] { worker.load(build_graph(golden_cases(Precision::w4a16).front().spec)); },
              ::testing::ThrowsMessage<CaseError>(HasSubstr("cuBLASLt has no weight-only matmul")));
}

}  // namespace
}  // namespace dnnsweep::testing
