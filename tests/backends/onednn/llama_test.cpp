// What the op table's small shapes do not reach: chunks of a cache, long sequences, and large or tied tables.
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "models/graph/builder.hpp"
#include "models/graph/seeded.hpp"
#include "tests/backends/known_refusals.hpp"
#include "tests/backends/subject.hpp"

namespace dnnsweep::testing {
namespace {

double relative_error(const Values& seen, const Values& expected) {
  double errors = 0;
  double squares = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    errors += std::pow(seen.at(i) - expected[i], 2);
    squares += std::pow(expected[i], 2);
  }
  return std::sqrt(errors / squares);
}

class Llama : public ::testing::TestWithParam<Precision> {
 protected:
  void SetUp() override {
    Builder b = builder(Mode::infer);
    b.softmax_loss(b.input({1, 2}));
    try {
      subject.worker().load(b.finish());
    } catch (const CaseError& error) {
      if (!is_known({"onednn", subject.worker().description(), GetParam(), "", error.what()})) throw;
      GTEST_SKIP() << error.what();
    }
  }

  static Builder builder(Mode mode) { return Builder({.mode = mode, .precision = GetParam()}); }
  static double tolerance() { return GetParam() == Precision::fp32 ? 2e-5 : 3e-2; }

  static GroupedHeads heads(Builder& b, std::int64_t batch, std::int64_t length, std::int64_t query_heads,
                            std::int64_t kv_heads, std::int64_t size) {
    const Shape shape{batch, length, (query_heads + 2 * kv_heads) * size};
    return {b.seeded("qkv", Role::input, shape, {.scale = 3}), query_heads, kv_heads};
  }

  static TensorId decode(Builder& b, std::int64_t batch, std::int64_t length, std::int64_t kv_heads) {
    const Shape cache{batch * kv_heads, length - 1, 64};
    return b.add(GroupedCachedAttention{heads(b, batch, 1, 3 * kv_heads, kv_heads, 64), b.cache(cache),
                                        b.cache(cache)});
  }

  /// Ends a graph in a loss on `output`, and runs two steps of it.
  Graph run(Builder& b, TensorId output) {
    b.softmax_loss(output);
    Graph graph = b.finish();
    memory_bytes = static_cast<double>(subject.worker().load(graph, {.inspect = true}).memory_bytes.value());
    subject.worker().run(2);
    return graph;
  }

  void expect_as_reference(Builder& b, TensorId output) {
    const Reference reference(run(b, output));
    EXPECT_LT(relative_error(subject.read(output, Part::value), reference[output]), tolerance());
  }

  double times_stored(std::int64_t elements) const {
    return memory_bytes / static_cast<double>(elements * element_bytes(GetParam()));
  }

  Subject subject{"onednn"};
  double memory_bytes = 0;
};

TEST_P(Llama, DecodingMergesTheChunksOfACache) {
  for (const Shape& sizes : {Shape{1, 131, 1}, Shape{1, 512, 2}, Shape{3, 1100, 1}, Shape{2, 1024, 2}}) {
    SCOPED_TRACE(sizes[1]);
    Builder b = builder(Mode::decode);
    expect_as_reference(b, decode(b, sizes[0], sizes[1], sizes[2]));
  }
}

TEST_P(Llama, ALongPrefillMasksTheKeysThatItRoundsUpTo) {
  Builder b = builder(Mode::prefill);
  expect_as_reference(b, b.add(GroupedAttention{heads(b, 1, 1030, 2, 1, 4), true}));
}

TEST_P(Llama, RotaryAnglesAreExactAtLatePositions) {
  Builder b = builder(Mode::infer);
  expect_as_reference(b, b.add(Rotary{heads(b, 2, 3, 2, 1, 64), 1'000'000}));
}

TEST_P(Llama, ASeededCacheIsStoredOnce) {
  Builder b = builder(Mode::decode);
  run(b, decode(b, 4, 4096, 2));
  EXPECT_GE(times_stored(4 * 2 * 2 * 4096 * 64), 1);
  EXPECT_LT(times_stored(4 * 2 * 2 * 4096 * 64), 1.4);
}

TEST_P(Llama, TokensAreLookedUpInThePackedTiedTable) {
  Builder b = builder(Mode::prefill);
  const Weights table = b.weights({301, 75}, false);
  const TensorId x = b.add(Embedding{b.tokens({3, 50}, 301), table.weight});
  expect_as_reference(b, b.dense(x, table));
}

TEST_P(Llama, ALargeTiedTableIsStoredOnce) {
  constexpr std::int64_t vocab = 32771;
  constexpr std::int64_t width = 2049;
  Builder b = builder(Mode::decode);
  const Weights table = b.weights({vocab, width}, false);
  const TensorId tokens = b.tokens({1, 1}, vocab);
  const TensorId logits = b.dense(b.add(Embedding{tokens, table.weight}), table);
  const Graph graph = run(b, logits);
  EXPECT_LT(times_stored(vocab * width), 1.1);

  const auto row_of = [&](std::int64_t token) {
    std::vector<float> row(width);
    fill_values(graph[table.weight], graph.settings.seed, token * width, row);
    return row;
  };
  const auto looked_up = row_of(static_cast<std::int64_t>(seeded_values(graph, tokens)[0]));
  const Values all = subject.read(logits, Part::value);
  Values seen, expected;
  for (std::int64_t token = vocab - 1; token >= 0; token -= 113) {
    const auto row = row_of(token);
    seen.push_back(all.at(token));
    expected.push_back(std::inner_product(row.begin(), row.end(), looked_up.begin(), 0.0));
  }
  EXPECT_LT(relative_error(seen, expected), tolerance());
}

INSTANTIATE_TEST_SUITE_P(OneDnn, Llama, ::testing::Values(Precision::fp32, Precision::bf16),
                         [](const auto& each) { return std::string(name_of(each.param)); });

}  // namespace
}  // namespace dnnsweep::testing
