// Experts on the mock: each way to run their batches, and what the real models take.
#include <cublasLt.h>
#include <gmock/gmock.h>

#include "suite/verify/op_checks.hpp"
#include "tests/backends/cudnn/golden_cases.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using enum Precision;

constexpr const char* split = "a batch of matmuls is split into several calls";
constexpr const char* small =
    "embedding=64/length=16/vocab=32/heads=4/feed_forward=32/experts=32/active_experts=4";

struct Mixture {
  std::int64_t tokens, count, active;
  int uses = 1;  // of the same weights, each with its own choice

  /// No size is a multiple of 16 bytes.
  Graph graph(Mode mode, Precision precision = fp32) const {
    constexpr std::int64_t e = 13, f = 7;
    Builder b({.mode = mode, .precision = precision, .optimizer = Optimizer::sgd});
    const auto weight = [&](Shape shape) { return b.weights(std::move(shape), false).weight; };
    TensorId x = b.dense(b.input({1, tokens, 5}), e);
    const TensorId router = weight({count, e}), gate_and_up = weight({count * 2 * f, e}),
                   down = weight({count * e, f});
    for (int layer = 0; layer < uses; ++layer)
      x = b.add(Experts{x, router, gate_and_up, down, x, active, layer});
    b.softmax_loss(x);
    return b.finish();
  }
};

TEST(GpuExperts, AgreeWithTheReferenceWhateverBatchesCublasHas) {
  for (const char* switches : {"", "no-pointers", "refused-pointers", "no-batches", "second-cost=0.5"}) {
    Worker worker = start_mock(switches);
    for (const Mixture& mixture : {Mixture{1, 9, 3}, {3, 40, 19}, {2, 11, 2, 2}, {30, 3, 2}}) {
      for (const Mode mode : {Mode::train, Mode::infer}) {
        const Graph graph = mixture.graph(mode);
        const verify::Observation seen = verify::observe(worker, graph);
        SCOPED_TRACE(fmt::format("{} experts, {}, '{}'", mixture.count, name_of(mode), switches));
        EXPECT_THAT(verify::check_against_reference(graph, seen), IsEmpty());
        EXPECT_THAT(verify::check_consistency(graph, seen), IsEmpty());
      }
    }
  }
}

TEST(GpuExperts, TakePointersOnlyIfAnExpertHasNoToken) {
  if (CUBLAS_VERSION < 120900) GTEST_SKIP() << "arrays of pointers need cuBLASLt 12.9";
  const Graph sparse = Mixture{2, 40, 3}.graph(Mode::infer), full = Mixture{30, 3, 2}.graph(Mode::infer);
  const auto on_pointers = Contains(HasSubstr("matmul on pointers"));
  Worker worker = start_mock("dry");
  EXPECT_THAT(worker.load(sparse).kernels, on_pointers);
  EXPECT_THAT(worker.load(sparse).notes, IsEmpty());
  EXPECT_THAT(worker.load(full).kernels, Not(on_pointers));

  Worker older = start_mock("dry,no-pointers");
  EXPECT_THAT(older.load(sparse).notes, ElementsAre(split));
  EXPECT_THAT(older.load(full).notes, IsEmpty());
}

TEST(GpuExperts, NeedNoPointersInEightBits) {
  for (const Precision precision : {int8, fp8}) {
    const Graph graph = Mixture{2, 40, 3}.graph(Mode::infer, precision);
    const auto checksum = [&](const char* switches, bool splits) {
      Worker worker = start_mock(switches);
      EXPECT_EQ(std::ranges::count(worker.load(graph).notes, split), splits) << switches;
      return take_fingerprint(worker, graph.settings).checksum;
    };
    EXPECT_EQ(checksum("refused-pointers", false), checksum("no-batches", true));
  }
}

TEST(GpuExperts, TrainBitForBitOnSideStreams) {
  const auto trained = [&](const char* switches, const char* variants) {
    Worker worker = start_mock(switches, variants);
    worker.load(build_graph(case_of(fmt::format("llama/layers=2/{}/batch=1/train/adam", small), bf16)));
    worker.run(2);
    return worker.weights_digests();
  };
  const auto weights = trained("", "side_streams");
  EXPECT_EQ(weights, trained("", "none"));
  EXPECT_EQ(weights, trained("no-pointers", "side_streams"));
}

// Beside the dense layer's launches, a mixture has the router, the sum, and a gather. One token needs no
// gather, unless it is quantised.
TEST(GpuExperts, AddFewLaunchesToADecodersLayer) {
  if (CUBLAS_VERSION < 120900) GTEST_SKIP() << "arrays of pointers need cuBLASLt 12.9";
  Worker worker = start_mock("dry", "none");
  const auto of_a_layer = [&](int batch, Precision precision) {
    const auto launches = [&](int layers) {
      const auto id = fmt::format("llama/layers={}/{}/batch={}/decode", layers, small, batch);
      return std::ssize(worker.load(build_graph(case_of(id, precision))).kernels);
    };
    return launches(2) - launches(1);
  };
  EXPECT_EQ(of_a_layer(1, bf16), 11);
  EXPECT_EQ(of_a_layer(4, bf16), 12);
  EXPECT_EQ(of_a_layer(4, fp8), 13);
  EXPECT_EQ(of_a_layer(4, int8), 17);
}

TEST(GpuExperts, PlanAWeightOfMoreThanTwoToThe32Elements) {
  Worker worker = start_mock("dry,mebibytes=80000");
  for (const Precision precision : {bf16, int8}) {
    const Case spec = case_of(
        "llama/layers=1/embedding=7168/length=8/vocab=32/heads=56/feed_forward=2048/"
        "experts=256/active_experts=8/batch=4/decode",
        precision);
    EXPECT_GT(*worker.load(build_graph(spec)).memory_bytes, std::int64_t{256} * 3 * 2048 * 7168);
    worker.run(1);
  }
}

TEST(GpuExperts, SlowRealModelsTakeLittleMoreMemoryThanTheirWeights) {
  Worker worker = start_mock("dry,mebibytes=80000");
  const auto gigabytes = [&](const char* shapes, Precision precision) {
    const auto id = fmt::format("llama/{}/head_size=128/length=2048/batch=1/prefill", shapes);
    return static_cast<double>(*worker.load(build_graph(case_of(id, precision))).memory_bytes) / 1e9;
  };
  EXPECT_LT(gigabytes("layers=48/embedding=2048/vocab=151936/heads=32/kv_heads=4/feed_forward=768/"
                      "experts=128/active_experts=8",
                      bf16),
            30.6 * 2 + 2);
  for (const Precision precision : {int8, fp8}) {
    EXPECT_LT(gigabytes("layers=32/embedding=4096/vocab=32000/heads=32/kv_heads=8/feed_forward=14336/"
                        "experts=8/active_experts=2",
                        precision),
              46.8 + 8);
  }
}

}  // namespace
}  // namespace dnnsweep::testing
