// What the PyTorch and JAX workers do on an NVIDIA GPU, as far as a CPU can show it.
#include <gmock/gmock.h>

#include <map>
#include <set>

#include "tests/backends/python/frameworks.hpp"

namespace dnnsweep::testing {
namespace {

const std::string two_layers = "transformer/layers=2/embedding=16/length=5/vocab=9/heads=2/batch=3";

TEST(MockCuda, TorchReplaysAGraphAndRunsCellsInTheirPrecision) {
  if (is_absent("torch")) GTEST_SKIP() << "no Python has torch";
  std::map<std::string, std::string> ids{{"fc", small_fc},
                                         {"decode", two_layers + "/decode"},
                                         {"llama_prefill", small_llama + "/prefill"},
                                         {"llama_decode", small_llama + "/decode"},
                                         {"experts", small_mixture}};
  for (const char* cell : {"rnn", "lstm", "gru"})
    ids[cell] = fmt::format("rnn/cell={}/layers=2/embedding=7/length=3/vocab=9/batch=4", cell);
  expect_to_pass("torch", "torch_on_cuda.py", ids);
}

TEST(MockCuda, JaxUsesCudnnsAttention) {
  if (is_absent("jax")) GTEST_SKIP() << "no Python has jax";
  expect_to_pass(
      "jax", "jax_on_cuda.py",
      {{"transformer", "transformer/layers=1/embedding=16/length=6/vocab=9/heads=2/batch=3"},
       {"decode", two_layers + "/decode"},
       {"llama", small_llama},
       {"llama_prefill", small_llama + "/prefill"},
       {"llama_decode", small_llama + "/decode"},
       {"narrow_heads", "transformer/layers=1/embedding=8/length=4/vocab=9/heads=2/batch=2/infer"}});
}

TEST(InductorCache, SlowServesALaterWorker) {
  if (is_absent("torch")) GTEST_SKIP() << "no Python has torch";
  const Scratch scratch;
  const auto compile = [&](const std::vector<std::string>& ids) {
    Worker worker = start_after(scratch, "export TORCHINDUCTOR_CACHE_DIR=$PWD/cache", "torch-compile");
    for (const std::string& id : ids) {
      const Graph graph = graph_of(id);
      worker.load(graph);
      take_fingerprint(worker, graph.settings);
    }
    const std::filesystem::recursive_directory_iterator entries(scratch.path() / "cache/fxgraph");
    return std::set<std::filesystem::path>(begin(entries), end(entries));
  };
  const auto first = compile({small_fc});
  EXPECT_FALSE(first.empty());
  EXPECT_EQ(compile({small_fc + "/sgd", small_fc}), first);
}

}  // namespace
}  // namespace dnnsweep::testing
