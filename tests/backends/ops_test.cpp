// Checks every backend and precision against oneDNN's fp32, tensor by tensor, and fp32 against the reference.
//
//   build/tests/bin/ops_test --gtest_filter='*cudnn_bf16'
//   DNNSWEEP_TEST_ENTRY=lstm build/tests/bin/ops_test --gtest_filter='*torch_fp32'   # entries named *lstm*
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "suite/verify/op_checks.hpp"
#include "suite/verify/op_table.hpp"
#include "tests/backends/known_refusals.hpp"
#include "tests/backends/target.hpp"
#include "tests/support/command.hpp"
#include "tests/support/onednn.hpp"

namespace dnnsweep::testing {
namespace {

void expect_none(const Faults& faults) {
  for (const Fault& fault : faults) ADD_FAILURE() << fault;
}

Observation observe(Subject& subject, const Graph& graph) { return verify::observe(subject.worker(), graph); }

void expect_consistent(const Graph& graph, const Observation& seen) {
  EXPECT_FALSE(seen.totals.checksum.empty() || seen.uninspected.checksum.empty());
  expect_none(check_consistency(graph, seen));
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
    if (precision == Precision::fp32) expect_none(check_against_reference(graph, seen));
    if (precision == Precision::fp32 && (backend == "onednn" || !onednn.built())) return;
    expect_none(check_against_baseline(graph, seen, observe(baseline(), entry.graph(mode, Precision::fp32))));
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
            [&] { expect_none(check_optimizer(subject.worker(), optimizer, GetParam().precision)); });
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
INSTANTIATE_TEST_SUITE_P(GpuPlain, Ops, targets({"cudnn_plain", "mock_plain"}, {bf16}), target_name);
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
      expect_none(check_against_baseline(graph, seen, observe(serial, entry.graph(mode, fp32))));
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
  expect_none(check_against_reference(graph, observe(subject, graph)));
}

TEST(Avx2, EveryPlanOfAMatmulAgreesWithTheReference) {
  SKIP_WITHOUT_ONEDNN();
  Subject subject("onednn_avx2");
  for (const Mode mode : {Mode::train, Mode::infer}) {
    Builder b({.mode = mode, .optimizer = Optimizer::sgd});
    const TensorId y = b.dense(b.dense(b.dense(b.input({200, 520}), 256), 70), 9);
    b.add(HuberLoss{{y, b.seeded("target", Role::input, b.shape(y), {.stream = 1})}});
    const Graph graph = b.finish();
    expect_none(check_against_reference(graph, observe(subject, graph)));
  }
}

/// The batch does not divide by the two threads.
void expect_parts_agree_with_one_thread(Precision precision) {
  Subject subject("onednn");
  Subject serial("onednn_serial");
  for (const Cell cell : {Cell::rnn, Cell::lstm, Cell::gru}) {
    for (const Mode mode : {Mode::train, Mode::infer}) {
      SCOPED_TRACE(fmt::format("{} {}", name_of(cell), name_of(mode)));
      const auto graph_in = [&](Precision each) {
        Builder b({.mode = mode, .precision = each, .optimizer = Optimizer::sgd});
        const TensorId x = b.add(Embedding{b.tokens({8, 19}, 13), b.table(13, 70)});
        b.softmax_loss(b.dense(b.recurrent(x, cell, 2), 13));
        return b.finish();
      };
      const Graph graph = graph_in(precision);
      const std::vector<std::string> kernels = subject.worker().load(graph).kernels;
      EXPECT_TRUE(std::ranges::count(kernels, "dnnsweep:split_batch") > 0 || precision != fp32);
      expect_none(check_against_baseline(graph, observe(subject, graph), observe(serial, graph_in(fp32))));
    }
  }
}

TEST(Cells, PartsOfTheBatchAgreeWithOneThread) {
  SKIP_WITHOUT_ONEDNN();
  expect_parts_agree_with_one_thread(fp32);
}

TEST(Cells, SlowSoTheyDoInBf16) {
  SKIP_WITHOUT_ONEDNN();
  if (Subject("onednn").worker().description().precisions.at("bf16").support != Support::native)
    GTEST_SKIP() << "this processor has no bf16 instructions";
  expect_parts_agree_with_one_thread(bf16);
}

TEST(TilingTable, SlowOneThreadAgreesWithTheReference) {
  SKIP_WITHOUT_ONEDNN();
  Subject serial("onednn_serial");
  for (const Entry& entry : tiling_table()) {
    SCOPED_TRACE(entry.name);
    const Graph graph = entry.graph(Mode::train, fp32);
    EXPECT_GT(Reference(graph).margin(), 4e-6) << "it needs another seed";
    expect_none(check_against_reference(graph, observe(serial, graph)));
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
    const auto is_capped = [](const auto& op) {
      if constexpr (requires { op.activation; }) return op.activation == Activation::relu6;
      return false;
    };
    const auto capped = std::ranges::find_if(
        reference.graph().nodes, [&](const Node& node) { return std::visit(is_capped, node.op); });
    EXPECT_GT(std::ranges::count(reference[capped->output], 6.0), 20) << entry.name;
  }
}

}  // namespace
}  // namespace dnnsweep::testing
