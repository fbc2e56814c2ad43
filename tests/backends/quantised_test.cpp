// Checks each node in the quantised precisions against its definition, applied to the backend's own inputs of
// that node. The golden limits are wide; on integers, these tests allow no error but the rounding of the
// output.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "backends/lowering/fold.hpp"
#include "models/graph/builder.hpp"
#include "suite/verify/reference_ops.hpp"
#include "tests/backends/reference_quantised.hpp"
#include "tests/backends/target.hpp"

namespace dnnsweep::testing {
namespace {

using enum Precision;

// Relative errors. Rounding to bf16 once gives 0.0017, and leaving w8a16's weights unquantised gives 0.0039.
constexpr double one_rounding = 0.0028;
constexpr double several_roundings = 0.005;
// Experts may round the router's logits, the gate and up, the SwiGLU, the shares and each expert's result.
constexpr double roundings_of_experts = 0.0065;

/// Rounding a value to bf16 before it is quantised moves some values by a step.
double moved_by_a_step(Precision precision) { return precision == fp8 ? 0.1 : precision == int8 ? 0.03 : 0; }

// With experts of this width, most tokens have no value of the SwiGLU that rounding moves by a step.
constexpr std::int64_t narrow_experts = 6;

struct QuantisedEntry {
  std::string name;
  std::function<TensorId(Builder&, Precision)> build;  // returns the last output
  double tolerance = one_rounding;
  bool exact = false;  // in every output channel whose weights are integers with the scale 1
};

/// Each integer from -largest to largest is about as likely.
Fill integers(int largest, std::int64_t stream) {
  return {.stream = stream, .scale = largest + 0.49, .rounded = true};
}

// E4M3 has every integer up to 16, and Hopper adds fp8 products in about 14 bits.
TensorId integer_input(Builder& b, Precision precision, Shape shape) {
  return b.seeded("input", Role::input, std::move(shape), integers(precision == fp8 ? 8 : 127, 0));
}

Weights integer_weights(Builder& b, Precision precision, Shape shape) {
  const int largest = precision == int8 ? 63 : precision == w8a16 ? 127 : 7;
  return {b.seeded("weight", Role::parameter, std::move(shape), integers(largest, 50)), {}};
}

/// An activation whose values are of both signs and not integers.
TensorId activation(Builder& b, Shape shape) {
  return b.add(Gelu{{b.seeded("input", Role::input, std::move(shape), {.scale = 1.5})}});
}

void add_exact_dense(std::vector<QuantisedEntry>& table) {
  // Each number of rows up to 4 has its own weight-only kernel. Then come several slices of the inputs and
  // several blocks of rows. In w4a16, 1,055 inputs end in a short group.
  for (const Shape& sizes : {Shape{1, 320, 200}, Shape{2, 351, 65}, Shape{3, 256, 64}, Shape{4, 350, 130},
                             Shape{5, 287, 19}, Shape{33, 1055, 144}, Shape{531, 320, 70}}) {
    for (const bool is_signed : {true, false}) {
      const auto build = [=](Builder& b, Precision precision) {
        const TensorId x = integer_input(b, precision, {sizes[0], sizes[1]});
        return b.dense(is_signed ? x : b.add(Relu{{x}}), integer_weights(b, precision, {sizes[2], sizes[1]}));
      };
      table.push_back({fmt::format("dense_of_{}_rows{}", sizes[0], is_signed ? "" : "_unsigned"), build,
                       one_rounding, true});
    }
  }
}

void add_exact_conv(std::vector<QuantisedEntry>& table) {
  // The last is tiled over the threads.
  for (const auto& [input, conv] : {std::pair(Shape{2, 130, 5, 6}, ConvShape{1, 1, 48}),
                                    std::pair(Shape{1, 128, 7, 7}, ConvShape{1, 2, 21}),
                                    std::pair(Shape{3, 17, 9, 8}, ConvShape{3, 2, 33}),
                                    std::pair(Shape{1, 32, 50, 50}, ConvShape{3, 1, 48})}) {
    for (const bool is_signed : {true, false}) {
      const auto build = [=](Builder& b, Precision precision) {
        const TensorId x = integer_input(b, precision, input);
        const Weights weights =
            integer_weights(b, precision, {conv.channels, input[1], conv.kernel, conv.kernel});
        return b.conv(is_signed ? x : b.add(Relu{{x}}), weights, conv);
      };
      table.push_back({fmt::format("conv_of_{}_channels{}", input[1], is_signed ? "" : "_unsigned"), build,
                       one_rounding, true});
    }
  }
}

void add_real_dense(std::vector<QuantisedEntry>& table) {
  for (const std::int64_t rows : {3, 40}) {
    table.push_back({fmt::format("dense_scales_of_{}_rows", rows), [=](Builder& b, Precision precision) {
                       return b.dense(integer_input(b, precision, {rows, 101}), b.weights({300, 101}, false));
                     }});
    table.push_back({fmt::format("dense_epilogues_of_{}_rows", rows),
                     [=](Builder& b, Precision) {
                       const TensorId x = b.dense(activation(b, {rows, 75}), 96, then_relu);
                       const Weights large{b.parameter("weight", {130, 96}, 2),
                                           b.parameter("bias", {130}, 1)};
                       const TensorId capped = b.dense(x, large, {.activation = Activation::relu6});
                       const TensorId y = b.dense(b.dense(capped, 64), 96, {.residual = x});
                       return b.dense(b.dense(y, 35), 96, {y, Activation::relu});
                     },
                     several_roundings});
  }
  table.push_back({"dense_ties", [](Builder& b, Precision precision) {
                     const TensorId x = b.seeded("input", Role::input, {20, 64}, integers(254, 0));
                     return b.dense(x, integer_weights(b, precision, {48, 64}));
                   }});
  table.push_back({"dense_shared",
                   [](Builder& b, Precision) {
                     const Weights shared{b.parameter("weight", {48, 48}, 2), {}};
                     return b.dense(b.dense(activation(b, {9, 48}), shared), shared);
                   },
                   several_roundings});
  table.push_back({"dense_tied", [](Builder& b, Precision) {
                     const Weights tied = b.weights({90, 64}, false);
                     return b.dense(b.add(Embedding{b.tokens({2, 9}, 90), tied.weight}), tied);
                   }});
}

void add_experts(std::vector<QuantisedEntry>& table) {
  const auto add = [&](const char* name, const Shape& shape, std::int64_t count, std::int64_t active,
                       std::int64_t width, bool residual) {
    table.push_back({name, [=](Builder& b, Precision) {
                       const TensorId x = activation(b, shape);
                       const std::int64_t e = shape.back();
                       const auto weight = [&](Shape sizes) {
                         return b.weights(std::move(sizes), false).weight;
                       };
                       return b.add(Experts{x, weight({count, e}), weight({count * 2 * width, e}),
                                            weight({count * e, width}),
                                            residual ? std::optional(x) : std::nullopt, active, 1});
                     }});
  };
  // In w4a16, 75 and 37 inputs end in a short group. The last entry has several blocks of rows an expert.
  add("experts_narrow", {4, 25, 48}, 6, 2, narrow_experts, false);
  add("experts_of_one_token", {1, 1, 320}, 8, 3, 96, false);
  add("experts_of_few_tokens", {3, 3, 75}, 7, 2, 37, false);
  add("experts_of_many_tokens", {2, 150, 64}, 3, 2, 80, true);
}

void add_real_conv(std::vector<QuantisedEntry>& table) {
  table.push_back({"conv_folded",
                   [](Builder& b, Precision) {
                     const TensorId x =
                         b.batch_norm(b.conv(activation(b, {2, 16, 8, 8}), {3, 1, 32}), then_relu);
                     const TensorId y =
                         b.batch_norm(b.conv(x, {1, 1, 16}), {.activation = Activation::relu6});
                     const TensorId z = b.conv(y, {.kernel = 3, .channels = 48, .bias = true});
                     return b.batch_norm(b.conv(z, {1, 1, 32}), {x, Activation::relu});
                   },
                   several_roundings});
  table.push_back({"conv_shared_by_signed_and_unsigned",
                   [](Builder& b, Precision) {
                     const Weights shared = b.weights({20, 20, 3, 3}, true);
                     return b.conv(b.conv(activation(b, {1, 20, 6, 6}), shared, {3}, then_relu), shared,
                                   {3, 2});
                   },
                   several_roundings});
  table.push_back({"unquantised_convs",
                   [](Builder& b, Precision precision) {
                     return b.conv(b.conv(integer_input(b, precision, {2, 15, 6, 6}), {3, 1, 32}),
                                   {3, 1, 32, 32});
                   },
                   several_roundings});
}

std::vector<QuantisedEntry> quantised_table(Precision precision) {
  std::vector<QuantisedEntry> table;
  add_exact_dense(table);
  add_real_dense(table);
  add_experts(table);
  if (!quantises_inputs(precision)) return table;
  add_exact_conv(table);
  add_real_conv(table);
  return table;
}

Graph graph_of(const QuantisedEntry& entry, Precision precision) {
  Builder b({.mode = Mode::infer, .precision = precision});
  const TensorId y = entry.build(b, precision);
  b.add(HuberLoss{{y, b.seeded("target", Role::input, b.shape(y), {.stream = 1})}});
  return b.finish();
}

/// The input and the weight, if the op is one that the precisions cover.
std::optional<std::pair<TensorId, TensorId>> covered(const Graph& graph, const Op& op) {
  if (const auto* dense = std::get_if<Dense>(&op)) return std::pair(dense->input, dense->weight);
  const auto* conv = std::get_if<Conv>(&op);
  if (conv && conv->groups == 1 && graph[conv->input].shape[1] >= 16)
    return std::pair(conv->input, conv->weight);
  return {};
}

double relative_error(std::span<const double> seen, std::span<const double> expected) {
  if (seen.size() != expected.size()) return INFINITY;
  double errors = 0;
  double squares = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    errors += std::pow(seen[i] - expected[i], 2);
    squares += std::pow(expected[i], 2);
  }
  return std::sqrt(errors / squares);
}

/// The SwiGLU's result cannot be read, so its quantisation shows only in the tokens in which no value moves.
void expect_experts(const Graph& graph, const Experts& op, const Values& seen, const Values& expected) {
  ASSERT_LT(relative_error(seen, expected),
            std::max(roundings_of_experts, moved_by_a_step(graph.settings.precision)));
  if (op.width(graph.tensors) > narrow_experts) return;
  const std::size_t width = graph[op.input].shape.back();
  Values errors;
  for (std::size_t first = 0; first < expected.size(); first += width)
    errors.push_back(relative_error({&seen[first], width}, {&expected[first], width}));
  std::ranges::sort(errors);
  EXPECT_LT(errors[errors.size() / 2], roundings_of_experts) << "in the median token";
}

/// An output is the exact sum, or that rounded to bf16.
void expect_exact(const Shape& shape, const Values& seen, const Values& expected, const Values& weight,
                  const Values& quantised) {
  const std::int64_t channels = shape[1], pixels = element_count(shape) / shape[0] / channels;
  const std::int64_t inputs = std::ssize(weight) / channels;
  std::int64_t checked = 0;
  std::int64_t wrong = 0;
  for (std::int64_t i = 0; i < std::ssize(expected); ++i) {
    const std::int64_t first = i / pixels % channels * inputs;
    if (!std::equal(&weight[first], &weight[first] + inputs, &quantised[first])) continue;
    ++checked;
    wrong += seen[i] != expected[i] && seen[i] != rounded_to_bits(expected[i], 8) ? 1 : 0;
  }
  EXPECT_EQ(wrong, 0) << "of " << checked;
  EXPECT_GT(checked, std::ssize(expected) / 2);
}

void expect_as_defined(Subject& subject, const QuantisedEntry& entry, Precision precision) {
  const Observation seen = observe(subject.worker(), graph_of(entry, precision));
  const Graph graph = fold_batch_norms(graph_of(entry, precision)).graph;
  const Reference unquantised(graph);
  for (const Node& node : graph.nodes) {
    if (as_loss(node.op)) continue;
    SCOPED_TRACE(graph[node.output].name);
    std::map<TensorId, Values> values;
    for (const TensorId id : operands(node.op))
      values[id] = seen.outputs.contains(id) ? seen.outputs.at(id) : unquantised[id];
    const Values& output = seen.outputs.at(node.output);
    if (const auto* experts = std::get_if<Experts>(&node.op)) {
      expect_experts(graph, *experts, output, quantised_experts(*experts, values, unquantised, precision));
      continue;
    }
    const auto matmul = covered(graph, node.op);
    if (matmul) {
      const auto [input, weight] = *matmul;
      values[input] = quantised_input(values[input], unquantised[input], precision);
      values[weight] = quantised_weight(values[weight], graph[weight].shape[0], precision);
    }
    double margin = 1;
    const ReferenceOps ops{graph, values, graph[node.output].shape, margin};
    const Values expected = std::visit([&](const auto& op) { return ops.compute(op); }, node.op);
    EXPECT_LT(relative_error(output, expected),
              std::holds_alternative<Gelu>(node.op) ? several_roundings : entry.tolerance);
    if (matmul && entry.exact)
      expect_exact(graph[node.output].shape, output, expected, unquantised[matmul->second],
                   values[matmul->second]);
  }
  // Uninspected, a node may write 8 bits without rounding to bf16 first.
  EXPECT_LT(checksum_distance(seen.uninspected.checksum, seen.totals.checksum),
            std::max(1e-6, entry.exact ? 0 : moved_by_a_step(precision)));
}

class QuantisedOps : public ::testing::TestWithParam<Target> {};

TEST_P(QuantisedOps, AreAsDefined) {
  Subject subject(GetParam().backend);
  if (may_skip(GetParam(), subject)) GTEST_SKIP() << subject.unavailable();
  ASSERT_EQ(subject.unavailable(), "");
  std::string refusal;
  for (const QuantisedEntry& entry : quantised_table(GetParam().precision)) {
    SCOPED_TRACE(entry.name);
    try {
      expect_as_defined(subject, entry, GetParam().precision);
    } catch (const CaseError& error) {
      refusal = error.what();
      if (is_known_refusal(error, GetParam(), subject, entry.name)) continue;
      ADD_FAILURE() << name_of(error.status) << ": " << refusal;
      subject.discard_worker();
    }
  }
  if (!HasFailure() && !refusal.empty()) GTEST_SKIP() << "some entries are unsupported: " << refusal;
}

INSTANTIATE_TEST_SUITE_P(Cpu, QuantisedOps, targets({"onednn", "onednn_avx2"}, {int8, w8a16, w4a16}),
                         target_name);
INSTANTIATE_TEST_SUITE_P(Amx, QuantisedOps, targets({"onednn"}, {fp8}), target_name);
INSTANTIATE_TEST_SUITE_P(Gpu, QuantisedOps, targets({"cudnn", "mock"}, {int8, fp8}), target_name);
INSTANTIATE_TEST_SUITE_P(Torch, QuantisedOps, targets({"torch"}, {int8, w8a16, w4a16}), target_name);
INSTANTIATE_TEST_SUITE_P(SlowJax, QuantisedOps, targets({"jax"}, {int8}), target_name);

TEST(QuantisedReference, RoundsAsItsExamples) {
  using ::testing::ElementsAre;
  EXPECT_THAT(quantised_input({1, 3, 5, -300, 300}, {254}, int8), ElementsAre(0, 4, 4, -256, 254));
  EXPECT_THAT(quantised_input({17, 19, 0x3p-10, 500}, {448}, fp8), ElementsAre(16, 20, 0x1p-8, 448));
  EXPECT_THAT(quantised_weight({14, 3, -5, 0, 0, 0}, 2, w4a16), ElementsAre(14, 4, -4, 0, 0, 0));
}

}  // namespace
}  // namespace dnnsweep::testing
