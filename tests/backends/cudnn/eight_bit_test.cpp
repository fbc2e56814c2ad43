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

TEST_P(EightBits, GoldenCasesOfTheFamiliesAgree) { expect_golden_cases(false, 14); }
TEST_P(EightBits, SlowGoldenCasesOfTheRealModelsAgree) { expect_golden_cases(true, 6); }

TEST_P(EightBits, AgreeWithPaddedOutputs) {
  Worker worker = start_mock();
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

/// Every way to write an output: 8 bits, floats or both, from a matmul or from a graph of cuDNN. Each output
/// has about two weights of 1 or -1, so all values are small integers, which bf16 does not round.
Graph bottlenecks(Precision precision) {
  Builder b({.mode = Mode::infer, .precision = precision});
  std::int64_t stream = 50;
  const auto integers = [&](Shape shape, double range) {
    ++stream;
    return b.seeded(fmt::format("integers_{}", stream), Role::parameter, std::move(shape),
                    {.stream = stream, .scale = range, .rounded = true});
  };
  const auto conv = [&](TensorId x, ConvShape shape, Epilogue epilogue) {
    const Shape filter{shape.channels, b.shape(x)[1], shape.kernel, shape.kernel};
    const double range = 0.5 / (1 - 2.0 * shape.channels / element_count(filter));
    return b.conv(x, {integers(filter, range), integers({shape.channels}, 2)}, shape, epilogue);
  };
  TensorId x = b.seeded("input", Role::input, {2, 32, 9, 7}, {.scale = 4, .rounded = true});
  const TensorId wide = conv(conv(x, {1, 1, 16}, then_relu), {3, 1, 32}, {x, Activation::relu});
  const TensorId capped = conv(conv(wide, {1, 1, 16}, {.activation = Activation::relu6}), {1, 1, 32}, {});
  const TensorId same = conv(capped, {1, 1, 32}, then_relu);
  x = conv(conv(same, {3, 1, 16}, then_relu), {1, 1, 32}, {same, Activation::relu});
  x = conv(x, {1, 1, 32}, {wide, Activation::relu});
  x = conv(x, {3, 2, 16}, {.residual = conv(x, {1, 2, 16}, {})});
  b.add(HuberLoss{{x, b.seeded("target", Role::input, b.shape(x), {.stream = 1})}});
  return b.finish();
}

TEST_P(EightBits, AreWrittenByTheLayerThatComputesThem) {
  // An inspected layer writes floats alone.
  for (const char* switches : {"", "no-epilogues"}) {
    Worker worker = start_mock(switches);
    const Graph graph = bottlenecks(GetParam());
    const auto checksum = [&](bool inspect) {
      worker.load(graph, {.inspect = inspect});
      return take_fingerprint(worker, graph.settings).checksum;
    };
    EXPECT_LT(checksum_distance(checksum(false), checksum(true)), 1e-6);
  }
  // cuBLASLt has one output, so in fp8 a residual is quantised by a pass of its own, as is a ReLU6.
  const Loaded loaded = start_mock("dry").load(bottlenecks(GetParam()));
  EXPECT_EQ(std::ranges::count(loaded.kernels, "quantise"), GetParam() == Precision::fp8 ? 3 : 1);
  EXPECT_EQ(std::ranges::count(loaded.kernels, "subsample"), 1);
}

TEST_P(EightBits, HaveH100EnginesForTheRealModels) {
  Worker worker = start_mock("h100,dry,mebibytes=80000");
  for (const std::string model : {"squeezenet", "densenet121", "mobilenet", "retinanet"}) {
    const Loaded loaded = worker.load(build_graph(case_of(model + "/batch=8/infer", GetParam())));
    worker.run(1);
    // MobileNet quantises only 1 x 1 convolutions.
    EXPECT_THAT(loaded.kernels, Contains(HasSubstr(model == "mobilenet" ? "matmul" : "conv_8_bit engine")))
        << model;
  }
}

TEST_P(EightBits, LeaveCudnnFewProblemsToCompileForResNet50) {
  const Loaded loaded = start_mock("h100,dry,mebibytes=80000")
                            .load(build_graph(case_of("resnet50/batch=256/infer", GetParam())));
  const auto is_compiled = [](const auto& choice) {
    return choice.first.find("conv_8_bit") != std::string::npos;
  };
  EXPECT_EQ(std::ranges::count_if(loaded.new_choices, is_compiled), 7);  // the shapes of 3 x 3 convolutions
  // After the two pools, and in fp8 after each block whose output is also a residual.
  EXPECT_EQ(std::ranges::count(loaded.kernels, "quantise"), GetParam() == Precision::fp8 ? 14 : 2);
  EXPECT_THAT(loaded.notes, Not(Contains(HasSubstr("not fused"))));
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
