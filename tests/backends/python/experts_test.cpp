// What the golden cases do not show of PyTorch's experts: the choice, and the calls.
#include <gtest/gtest.h>

#include "tests/backends/python/frameworks.hpp"

namespace dnnsweep::testing {
namespace {

TEST(FrameworkExperts, TorchChoosesAsDefinedAndUsesItsGroupedMatmul) {
  if (is_absent("torch")) GTEST_SKIP() << "no Python has torch";
  expect_to_pass("torch", "torch_experts.py", {{"train", small_mixture}});
}

}  // namespace
}  // namespace dnnsweep::testing
