// What the golden cases do not show of the frameworks' experts: the choice, the calls, and several ranks.
#include <gmock/gmock.h>

#include "tests/backends/python/frameworks.hpp"

namespace dnnsweep::testing {
namespace {

TEST(FrameworkExperts, TorchChoosesAsDefinedAndUsesItsGroupedMatmul) {
  if (is_absent("torch")) GTEST_SKIP() << "no Python has torch";
  expect_to_pass("torch", "torch_experts.py", {{"train", small_mixture}});
}

TEST(FrameworkExperts, SlowRanksShareTheChoiceOfOneRank) {
  // The second case has experts without tokens.
  const std::string cases =
      "--case llama/layers=2/embedding=32/length=9/vocab=50/heads=4/kv_heads=2/head_size=8/feed_forward=24/"
      "experts=4/active_experts=2/batch=3/ranks=3/train/sgd/learning_rate=0.01 "
      "--case llama/layers=2/embedding=48/length=3/vocab=40/heads=4/kv_heads=1/head_size=16/feed_forward=20/"
      "tied=true/qk_norm=true/experts=16/active_experts=2/batch=2/ranks=2/train/adam";
  for (const char* backend : {"torch", "jax"}) {
    if (is_absent(backend)) GTEST_SKIP() << "no Python has " << backend;
    const Outcome run =
        Scratch().run(fmt::format("dnnsweep check --backend {} --device cpu {}", backend, cases));
    EXPECT_THAT(run.out, ::testing::HasSubstr("2 passed, 0 failed, 0 skipped")) << run.err;
  }
}

}  // namespace
}  // namespace dnnsweep::testing
