// Checks every backend and precision against oneDNN's fp32, tensor by tensor, and fp32 against the reference.
//
//   build/tests/bin/ops_test --gtest_filter='*cudnn_bf16'
//   DNNSWEEP_TEST_ENTRY=lstm build/tests/bin/ops_test --gtest_filter='*torch_fp32'   # entries named *lstm*
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "models/graph/seeded.hpp"
#include "tests/backends/known_refusals.hpp"
#include "tests/backends/op_table.hpp"
#include "tests/backends/target.hpp"
#include "tests/support/command.hpp"
#include "tests/support/onednn.hpp"

namespace dnnsweep::testing {
namespace {

/// Relative errors. Those of the reduced precisions are about ten times their rounding error.
struct Tolerance {
  double value = 0;
  double gradient = 0;
};

/// Whether rounding can send a gradient another way: through a ReLU, or to another maximum.
bool branches(const Node& node) {
  return std::visit(
      []<class Each>(const Each& op) {
        if constexpr (requires { op.activation; }) {
          return op.activation != Activation::none;
        } else if constexpr (std::is_same_v<Each, Pool>) {
          return op.kind == Pooling::max;
        } else {
          return std::is_same_v<Each, Relu>;
        }
      },
      node.op);
}

Tolerance tolerance_of(const Graph& graph) {
  const bool branching = std::ranges::any_of(graph.nodes, branches);
  switch (graph.settings.precision) {
    case Precision::fp32:
      return {2e-5, 1e-4};
    case Precision::bf16:
      return {3e-2, branching ? 0.25 : 8e-2};
    case Precision::tf32:
    case Precision::fp16:
      return {5e-3, branching ? 0.15 : 1.5e-2};
    case Precision::int8:
    case Precision::fp8:
    case Precision::w8a16:
    case Precision::w4a16:
      throw std::logic_error("quantised_test.cpp has the tests of this precision");
  }
  unknown_value(graph.settings.precision);
}

double dot(const Values& a, const Values& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}
double norm(const Values& values) { return std::sqrt(dot(values, values)); }
double peak(const Values& values) {
  return std::abs(std::ranges::max(values, {}, [](double x) { return std::abs(x); }));
}

/// a + factor * b.
Values plus(Values a, double factor, const Values& b) {
  if (a.size() != b.size())
    throw std::runtime_error(fmt::format("the sizes {} and {} differ", a.size(), b.size()));
  for (std::size_t i = 0; i < a.size(); ++i) a[i] += factor * b[i];
  return a;
}

void expect_small(const std::string& what, double error, double scale, double tolerance) {
  if (std::abs(error) <= tolerance * scale) return;
  ADD_FAILURE() << fmt::format("{}: relative error {:.2e}, above {:.1e}", what, std::abs(error) / scale,
                               tolerance);
}

/// The tensor, and its element with the largest error.
std::string describe(const Tensor& tensor, const Values& expected, const Values& error) {
  const auto worst =
      std::ranges::max_element(error, {}, [](double x) { return std::abs(x); }) - error.begin();
  return fmt::format("{} {} (element {} is {:.4g}, not {:.4g})", tensor.name, tensor.shape, worst,
                     expected[worst] + error[worst], expected[worst]);
}

void expect_output(const Tensor& tensor, const Values& seen, const Values& expected, double tolerance) {
  const Values error = plus(seen, -1, expected);
  const std::string what = describe(tensor, expected, error);
  expect_small(what, norm(error), norm(expected), tolerance);
  expect_small(what + ", at that element", peak(error), peak(expected), 3 * tolerance);
}

/// A gradient far below the others is what remains of terms that cancel, and carries their rounding.
double gradient_scale(const Values& gradient, const Fingerprint& all) {
  return std::max(norm(gradient), 0.03 * all.gradient_norm);
}

void expect_fingerprint(const std::string& of, const Fingerprint& seen, const Fingerprint& expected,
                        Tolerance tolerance) {
  expect_small("loss" + of, seen.loss - expected.loss, expected.loss, tolerance.value);
  expect_small("gradient norm" + of, seen.gradient_norm - expected.gradient_norm, expected.gradient_norm,
               tolerance.gradient);
  const double drop = std::abs(expected.loss - expected.second_loss);
  expect_small("loss of step 2" + of, seen.second_loss - expected.second_loss,
               expected.loss + drop * tolerance.gradient / tolerance.value, tolerance.value);
}

/// The checksum by its definition, from the logits that were read.
Checksum checksum_of(const Graph& graph, const std::map<TensorId, Values>& outputs) {
  Checksum sums(16);
  std::uint64_t i = 0;
  for (const Node& node : graph.nodes) {
    const Loss* loss = as_loss(node.op);
    if (!loss) continue;
    for (const double logit : outputs.at(loss->input)) {
      sums[i % 16] += seeded_bits(graph.settings.seed, 0x100000000, i) < 0x800000 ? logit : -logit;
      ++i;
    }
  }
  return sums;
}

/// What must hold within one backend: the checksum is of the logits that were read, the norm and the update
/// are of the gradients that were read, and inspection changes nothing.
void expect_consistent(const Graph& graph, const Observation& seen) {
  const Tolerance tolerance = tolerance_of(graph);
  expect_fingerprint(" without inspection", seen.uninspected, seen.fingerprint, tolerance);
  const Checksum checksum = checksum_of(graph, seen.outputs);
  expect_small("checksum", checksum_distance(seen.fingerprint.checksum, checksum), 1, tolerance.value);
  expect_small("checksum without inspection", checksum_distance(seen.uninspected.checksum, checksum), 1,
               tolerance.value);
  const double rate = graph.settings.learning_rate;
  double squares = 0;
  for (const auto& [id, gradient] : seen.gradients) {
    squares += dot(gradient, gradient);
    const Values expected = plus(seeded_values(graph, id), -rate, gradient);
    const double rounding = 1e-7 * norm(expected) / tolerance.gradient;
    expect_small("update of " + graph[id].name, norm(plus(seen.updated.at(id), -1, expected)),
                 rate * gradient_scale(gradient, seen.fingerprint) + rounding, tolerance.gradient);
  }
  expect_small("gradient norm against the gradients read",
               seen.fingerprint.gradient_norm - std::sqrt(squares), std::sqrt(squares), tolerance.value);
}

/// Along a direction of random signs, the expected square of the slope's error is that of the whole
/// gradient's.
Values random_signs(std::size_t size, std::uint64_t stream) {
  Values signs(size);
  for (std::size_t i = 0; i < size; ++i) signs[i] = seeded_bits(7, stream, i) % 2 == 0 ? 1 : -1;
  return signs;
}

void expect_as_reference(const Graph& graph, const Observation& seen) {
  Reference reference(graph);
  const Tolerance tolerance = tolerance_of(graph);
  for (const auto& [id, values] : seen.outputs)
    expect_output(graph[id], values, reference[id], tolerance.value);
  const double loss = reference.loss();
  expect_small("loss", seen.fingerprint.loss - loss, loss, tolerance.value);
  for (const auto& [id, gradient] : seen.gradients) {
    for (std::uint64_t stream = 0; stream < 3; ++stream) {
      const Values direction = random_signs(gradient.size(), stream);
      expect_small("gradient of " + graph[id].name, dot(gradient, direction) - reference.slope(id, direction),
                   gradient_scale(gradient, seen.fingerprint), tolerance.gradient);
    }
  }
  reference.replace(seen.updated);
  expect_small("loss of step 2", seen.fingerprint.second_loss - reference.loss(), loss, tolerance.value);
}

void expect_as_baseline(const Graph& graph, const Observation& seen, const Observation& baseline) {
  const Tolerance tolerance = tolerance_of(graph);
  for (const auto& [id, values] : baseline.outputs) {
    expect_output(graph[id], seen.outputs.at(id), values, tolerance.value);
  }
  for (const auto& [id, gradient] : baseline.gradients) {
    const Values error = plus(seen.gradients.at(id), -1, gradient);
    expect_small("gradient of " + describe(graph[id], gradient, error), norm(error),
                 gradient_scale(gradient, baseline.fingerprint), tolerance.gradient);
  }
  expect_fingerprint("", seen.fingerprint, baseline.fingerprint, tolerance);
}

/// The published formula of an optimizer, for one value.
struct TrainedValue {
  double weight = 0;
  double velocity = 0;
  double square = 0;

  void update(const Settings& settings, double g, int step) {
    const double rate = settings.learning_rate;
    if (settings.optimizer == Optimizer::sgd) {
      weight -= rate * g;
    } else if (settings.optimizer == Optimizer::momentum) {
      velocity = 0.9 * velocity + g;
      weight -= rate * velocity;
    } else if (settings.optimizer == Optimizer::rmsprop) {
      square = 0.9 * (step == 1 ? 1 : square) + 0.1 * g * g;
      velocity = 0.9 * velocity + rate * g / std::sqrt(square + 1);
      weight -= velocity;
    } else {
      velocity = 0.9 * velocity + 0.1 * g;
      square = 0.999 * square + 0.001 * g * g;
      weight -= rate * velocity / (1 - std::pow(0.9, step)) /
                (std::sqrt(square / (1 - std::pow(0.999, step))) + 1e-8);
    }
  }
};

/// Feeds the formula the backend's own gradients, which shrink as it learns, so that every decay shows.
void expect_optimizer(Subject& subject, const Settings& settings) {
  constexpr int steps = 40;
  Builder b(settings);
  const TensorId x = b.seeded("input", Role::input, {6, 17}, {.scale = 3});
  b.softmax_loss(b.dense(b.add(Gelu{{b.dense(x, 9)}}), 5));
  const Graph graph = b.finish();
  Worker& worker = subject.worker();

  std::map<TensorId, std::vector<TrainedValue>> trained;
  for (const TensorId id : graph.parameters()) {
    for (const double weight : seeded_values(graph, id)) trained[id].push_back({weight});
  }
  worker.load(graph, {.inspect = true});
  for (int step = 1; step <= steps; ++step) {
    worker.gradient_norm();
    for (auto& [id, values] : trained) {
      const Values gradient = subject.read(id, Part::gradient);
      for (std::size_t i = 0; i < values.size(); ++i) values[i].update(settings, gradient.at(i), step);
    }
    worker.run(1);
  }
  const auto expect_trained = [&](const char* how) {
    for (const auto& [id, values] : trained) {
      Values expected;
      std::ranges::transform(values, std::back_inserter(expected), &TrainedValue::weight);
      expect_small(fmt::format("{} after {}", graph[id].name, how),
                   norm(plus(subject.read(id, Part::value), -1, expected)),
                   norm(plus(seeded_values(graph, id), -1, expected)), tolerance_of(graph).gradient);
    }
  };
  expect_trained("single steps");
  worker.load(graph, {.inspect = true});
  worker.run(steps);
  expect_trained("one run of many steps");
}

class Ops : public ::testing::TestWithParam<Target> {
 protected:
  /// Reports an error and goes on, as one entry must not hide the rest.
  void attempt(const std::string& name, const std::function<void()>& check) {
    const char* only = std::getenv("DNNSWEEP_TEST_ENTRY");
    if (only && name.find(only) == std::string::npos) return;
    SCOPED_TRACE(name);
    ++attempts;
    try {
      check();
    } catch (const CaseError& error) {
      if (is_known_refusal(error, GetParam(), subject, name)) {
        refusals[error.what()].push_back(name);
        return;
      }
      ADD_FAILURE() << name_of(error.status) << ": " << error.what();
      subject.discard_worker();
      onednn.discard_worker();
    } catch (const std::runtime_error& error) {
      ADD_FAILURE() << error.what();
    }
  }

  void check_entry(const Entry& entry, Mode mode) {
    const auto& [backend, precision] = GetParam();
    const Graph graph = entry.graph(mode, precision);
    const Observation seen = observe(subject, graph);
    expect_consistent(graph, seen);
    if (precision == Precision::fp32) expect_as_reference(graph, seen);
    if (precision == Precision::fp32 && (backend == "onednn" || !onednn.built())) return;
    expect_as_baseline(graph, seen, observe(baseline(), entry.graph(mode, Precision::fp32)));
  }

  /// Without oneDNN, the baseline is the subject's own fp32, which is checked against the reference.
  Subject& baseline() { return onednn.built() ? onednn : subject; }

  Subject subject{GetParam().backend};
  Subject onednn{"onednn"};
  int attempts = 0;
  std::map<std::string, std::vector<std::string>> refusals;  // the entries, by reason
};

TEST_P(Ops, Agree) {
  if (may_skip(GetParam(), subject)) GTEST_SKIP() << subject.unavailable();
  ASSERT_EQ(subject.unavailable(), "");
  ASSERT_EQ(baseline().unavailable(), "");
  for (const Entry& entry : op_table()) {
    for (const Mode mode : entry.modes) {
      attempt(fmt::format("{} {}", entry.name, name_of(mode)), [&] { check_entry(entry, mode); });
    }
  }
  for (const Optimizer optimizer :
       {Optimizer::sgd, Optimizer::momentum, Optimizer::rmsprop, Optimizer::adam}) {
    attempt(fmt::format("optimizer {}", name_of(optimizer)),
            [&] { expect_optimizer(subject, {Mode::train, GetParam().precision, optimizer, 0.02}); });
  }
  ASSERT_GT(attempts, 0) << "DNNSWEEP_TEST_ENTRY names no entry";
  if (HasFailure() || refusals.empty()) return;
  std::string reasons;
  for (const auto& [reason, names] : refusals) {
    reasons += fmt::format("{} of {} entries are unsupported, from '{}' on: {}\n", names.size(), attempts,
                           names[0], reason);
  }
  GTEST_SKIP() << reasons;
}

using enum Precision;
INSTANTIATE_TEST_SUITE_P(Cpu, Ops, targets({"onednn", "onednn_avx2"}, {fp32, bf16, fp16}), target_name);
INSTANTIATE_TEST_SUITE_P(Gpu, Ops, targets({"cudnn", "mock"}, {fp32, tf32, bf16, fp16}), target_name);
INSTANTIATE_TEST_SUITE_P(GpuVariants, Ops,
                         targets({"cudnn_padded", "cudnn_rearranged"}, {fp32, tf32, bf16, fp16}),
                         target_name);
INSTANTIATE_TEST_SUITE_P(MockVariants, Ops, targets({"mock_padded", "mock_rearranged"}, {fp32, bf16}),
                         target_name);
INSTANTIATE_TEST_SUITE_P(Torch, Ops, targets({"torch"}, {fp32}), target_name);
INSTANTIATE_TEST_SUITE_P(SlowTorch, Ops, targets({"torch"}, {tf32, bf16, fp16}), target_name);
// XLA compiles four programs for each entry, which takes minutes.
INSTANTIATE_TEST_SUITE_P(SlowJax, Ops, targets({"jax"}, {fp32, tf32, bf16, fp16}), target_name);

/// With one thread, no convolution is tiled, and a matmul only to stay in cache.
class Tiling : public ::testing::TestWithParam<Target> {};

TEST_P(Tiling, ChangesNoResult) {
  SKIP_WITHOUT_ONEDNN();
  Subject subject(GetParam().backend);
  Subject serial("onednn_serial");
  std::set<std::string> ways;
  for (const Entry& entry : tiling_table()) {
    for (const Mode mode : entry.modes) {
      const std::string name = fmt::format("{} {}", entry.name, name_of(mode));
      SCOPED_TRACE(name);
      const Graph graph = entry.graph(mode, GetParam().precision);
      std::vector<std::string> kernels;
      try {
        kernels = subject.worker().load(graph).kernels;
      } catch (const CaseError& error) {
        if (!is_known_refusal(error, GetParam(), subject, name)) throw;
        GTEST_SKIP() << error.what();
      }
      std::erase_if(kernels, [](const std::string& kernel) {
        return !kernel.ends_with(":parts") && !kernel.ends_with(":tiles") && !kernel.ends_with(":sums");
      });
      EXPECT_TRUE(!kernels.empty() || GetParam().precision != fp32) << "nothing is tiled";
      for (const std::string& kernel : kernels) ways.insert(kernel.substr(kernel.rfind(':') + 1));

      const Observation seen = observe(subject, graph);
      expect_consistent(graph, seen);
      expect_as_baseline(graph, seen, observe(serial, entry.graph(mode, fp32)));
      EXPECT_EQ(observe(subject, graph).gradients, seen.gradients)
          << "the result depends on which thread runs a task";
    }
  }
  EXPECT_EQ(ways.size(), GetParam().precision == fp32 ? 3 : 1);
}

INSTANTIATE_TEST_SUITE_P(Cpu, Tiling,
                         ::testing::Values(Target{"onednn"}, Target{"onednn", bf16}, Target{"onednn_avx2"}),
                         target_name);

TEST(Avx2, RowsThatConflictInTheCacheGoToOneThreadedSgemm) {
  Subject subject("onednn_avx2");
  Builder b({.mode = Mode::train, .optimizer = Optimizer::sgd});
  const TensorId x = b.input({530, 90});
  const TensorId y = b.dense(x, 768, {.residual = b.dense(x, 768)});
  b.add(HuberLoss{{y, b.seeded("target", Role::input, b.shape(y), {.stream = 1})}});
  const Graph graph = b.finish();
  const std::vector<std::string> kernels = subject.worker().load(graph).kernels;
  EXPECT_EQ(std::ranges::count(kernels, "dnnsweep:epilogue"), 2) << fmt::format("{}", kernels);
  expect_as_reference(graph, observe(subject, graph));
}

TEST(TilingTable, SlowOneThreadAgreesWithTheReference) {
  SKIP_WITHOUT_ONEDNN();
  Subject serial("onednn_serial");
  for (const Entry& entry : tiling_table()) {
    SCOPED_TRACE(entry.name);
    const Graph graph = entry.graph(Mode::train, fp32);
    EXPECT_GT(Reference(graph).margin(), 4e-6) << "it needs another seed";
    expect_as_reference(graph, observe(serial, graph));
  }
}

TEST(KnownRefusals, AreThoseOfTheDeviceAndNoOthers) {
  const auto known = [](const char* isa, Precision precision, const char* message) {
    return is_known({"onednn", {.isa = isa}, precision, "conv train", message});
  };
  EXPECT_TRUE(known("avx2", bf16, "oneDNN has no bf16 on avx2"));
  EXPECT_TRUE(known("avx512_core_bf16", fp16, "oneDNN has no fp16 on avx512_core_bf16"));
  EXPECT_FALSE(known("avx512_core", bf16, "oneDNN has no bf16 on avx512_core"));
  EXPECT_FALSE(known("avx10_1_512_amx", bf16, "oneDNN cannot train this in bf16 here: no primitive"));
  EXPECT_FALSE(known("avx2", fp32, "oneDNN has no fp32 on avx2"));
  EXPECT_FALSE(is_known({"mock", {.cpu = false, .isa = "sm_90"}, fp16, "conv train", "no engine"}));
}

TEST(KnownRefusals, AnotherOneFailsTheOpTests) {
  const Scratch scratch;
  scratch.write("dnnsweep-backend-cudnn", R"(#!/bin/sh
read -r request <&3 && echo '{"status": "ok", "protocol": 1, "device": "mock", "cpu": false}' >&3
while read -r request <&3; do echo '{"status": "unsupported", "message": "not today"}' >&3; done
)");
  const Outcome outcome = scratch.run(fmt::format(
      "chmod +x dnnsweep-backend-cudnn && ln -s {} . && DNNSWEEP_TEST_BIN=. DNNSWEEP_TEST_ENTRY=dense_shared "
      "ops_test --gtest_filter='*/cudnn_bf16'",
      shell_word(build_dir() / "bin/dnnsweep-backend-onednn")));
  EXPECT_EQ(outcome.status, 1) << outcome.out;
  EXPECT_NE(outcome.out.find("unsupported: not today"), std::string::npos) << outcome.out;
}

TEST(OpTable, UsesEveryOp) {
  std::set<std::size_t> used;
  for (const Entry& entry : op_table()) {
    const Graph graph = entry.graph(entry.modes[0], fp32);
    for (const Node& node : graph.nodes) used.insert(node.op.index());
  }
  EXPECT_EQ(used.size(), std::variant_size_v<Op>);
}

TEST(OpTable, KeepsBranchesClearOfFp32Rounding) {
  for (const Entry& entry : op_table()) {
    EXPECT_GT(Reference(entry.graph(entry.modes[0], fp32)).margin(), 4e-6)
        << entry.name << " needs another seed";
  }
}

TEST(OpTable, ReachesTheCapOfRelu6) {
  for (const Entry& entry : op_table()) {
    if (!entry.name.ends_with("relu6")) continue;
    const Reference reference(entry.graph(Mode::train, fp32));
    const auto capped = std::ranges::find_if(reference.graph().nodes, branches);
    EXPECT_GT(std::ranges::count(reference[capped->output], 6.0), 20) << entry.name;
  }
}

}  // namespace
}  // namespace dnnsweep::testing
