// What the op table's small experts do not reach: several tiles and blocks of rows, shared weights and
// memory.
#include <gmock/gmock.h>

#include "models/graph/builder.hpp"
#include "models/graph/work.hpp"
#include "suite/verify/op_checks.hpp"
#include "tests/backends/subject.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::IsEmpty;

struct Sizes {
  std::int64_t tokens, embedding, experts, active, width;
  int layers = 1;  // which share their weights
};

Graph mixture(const Sizes& sizes, Mode mode, Precision precision = Precision::fp32) {
  const auto [tokens, embedding, experts, active, width, layers] = sizes;
  Builder b({.mode = mode, .precision = precision, .optimizer = Optimizer::sgd});
  TensorId x = b.input({1, tokens, embedding});
  const TensorId router = b.weights({experts, embedding}, false).weight;
  const TensorId gate_and_up = b.weights({experts * 2 * width, embedding}, false).weight;
  const TensorId down = b.weights({experts * embedding, width}, false).weight;
  for (int layer = 0; layer < layers; ++layer)
    x = b.add(Experts{x, router, gate_and_up, down, x, active, layer});
  b.softmax_loss(x);
  return b.finish();
}

class Mixture : public ::testing::TestWithParam<const char*> {
 protected:
  void expect_as_reference(const Graph& graph) {
    const Observation seen = observe(subject.worker(), graph);
    EXPECT_THAT(check_against_reference(graph, seen), IsEmpty());
    EXPECT_THAT(check_consistency(graph, seen), IsEmpty());
    const Observation again = observe(subject.worker(), graph);
    EXPECT_TRUE(again.outputs == seen.outputs && again.gradients == seen.gradients)
        << "the result depends on which thread runs a task";
  }

  Subject subject{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(OneDnn, Mixture, ::testing::Values("onednn", "onednn_avx2"),
                         [](const auto& each) { return std::string(each.param); });

TEST_P(Mixture, LongExpertsAreSplitIntoBlocksOfRows) {
  for (const Mode mode : {Mode::train, Mode::infer})
    expect_as_reference(
        mixture({.tokens = 790, .embedding = 70, .experts = 3, .active = 2, .width = 9}, mode));
}

TEST_P(Mixture, WideExpertsAreSplitIntoTilesAlsoWithoutATokenAndLayersMayShareThem) {
  for (const Mode mode : {Mode::train, Mode::infer}) {
    expect_as_reference(
        mixture({.tokens = 2, .embedding = 200, .experts = 4, .active = 1, .width = 170, .layers = 2}, mode));
  }
}

TEST_P(Mixture, OneTokenStreamsLargeExperts) {
  expect_as_reference(
      mixture({.tokens = 1, .embedding = 1030, .experts = 3, .active = 2, .width = 520}, Mode::infer));
}

TEST_P(Mixture, EveryExpertIsStoredOnce) {
  for (const Precision precision : {Precision::fp32, Precision::int8, Precision::w4a16}) {
    const Graph graph = mixture({.tokens = 1, .embedding = 256, .experts = 64, .active = 2, .width = 128},
                                Mode::infer, precision);
    const auto weights = static_cast<double>(least_memory_bytes(graph));
    const auto bytes = static_cast<double>(subject.worker().load(graph).memory_bytes.value());
    EXPECT_THAT(bytes / weights, ::testing::AllOf(::testing::Ge(0.99), ::testing::Lt(1.25)))
        << name_of(precision);
  }
}

}  // namespace
}  // namespace dnnsweep::testing
