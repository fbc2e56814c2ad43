// What the results of `llama` do not show: the caches that a step writes, and the memory that a load takes.
#include <gtest/gtest.h>

#include "tests/backends/python/frameworks.hpp"

namespace dnnsweep::testing {
namespace {

const std::map<std::string, std::string> modes{{"train", small_llama + "/qk_norm=true"},
                                               {"prefill", small_llama + "/prefill"},
                                               {"decode", small_llama + "/decode"}};

TEST(Llama, TorchWritesItsCachesAndCopiesNoHeads) {
  if (is_absent("torch")) GTEST_SKIP() << "no Python has torch";
  expect_to_pass("torch", "torch_llama.py", modes, "Eager");
}

TEST(Llama, SlowInductorWritesTheCaches) {
  if (is_absent("torch")) GTEST_SKIP() << "no Python has torch";
  expect_to_pass("torch", "torch_llama.py", modes, "Compiled");
}

TEST(Llama, JaxWritesItsCachesInPlace) {
  if (is_absent("jax")) GTEST_SKIP() << "no Python has jax";
  expect_to_pass("jax", "jax_llama.py", modes);
}

}  // namespace
}  // namespace dnnsweep::testing
