// A mixture of experts: its seeded choice and its work.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <numeric>
#include <set>

#include "backends/worker/json.hpp"
#include "models/buildable.hpp"
#include "models/family.hpp"
#include "models/graph/batch.hpp"
#include "models/graph/expert_choice.hpp"
#include "models/graph/features.hpp"
#include "models/graph/seeded.hpp"
#include "models/graph/work.hpp"

namespace dnnsweep {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using Indices = std::vector<std::int32_t>;

constexpr std::int64_t e = 64, f = 40;  // the model's width, and an expert's

Case llama(const std::string& keys) {
  return Case::from_id(
      fmt::format("llama/layers=1/embedding={}/heads=2/feed_forward={}/vocab=11/length=2/{}", e, f, keys));
}
Graph graph_of(const std::string& keys) { return build_graph(llama(keys)); }

const Node& node_of(const Graph& graph, std::int64_t layer = 0) {
  return *std::ranges::find_if(graph.nodes, [&](const Node& node) {
    return std::holds_alternative<Experts>(node.op) && std::get<Experts>(node.op).layer == layer;
  });
}
const Experts& op_of(const Graph& graph, std::int64_t layer = 0) {
  return std::get<Experts>(node_of(graph, layer).op);
}
ExpertChoice choice_of(const Graph& graph, std::int64_t layer = 0) {
  return choose_experts(graph, op_of(graph, layer));
}

TEST(ExpertChoice, BeginsAsDocumentedAndSortsThePairsByExpert) {
  const ExpertChoice choice = choice_of(graph_of("experts=4/active_experts=2/batch=2"));
  EXPECT_THAT(choice.experts, ElementsAre(0, 3, 2, 1, 3, 1, 2, 3));
  EXPECT_THAT(choice.pairs, ElementsAre(0, 3, 5, 2, 6, 1, 4, 7));
  EXPECT_THAT(choice.starts, ElementsAre(0, 1, 3, 5, 8));
  EXPECT_THAT(choice.pairs_of(3), ElementsAre(1, 4, 7));
}

TEST(ExpertChoice, FollowsItsFormulaInEveryLayerAndBreaksATieForTheLowerExpert) {
  constexpr int count = 4096, tokens = 6;
  int ties = 0;
  for (const int active : {3, count}) {
    const Graph graph = graph_of(
        fmt::format("layers=2/experts={}/active_experts={}/batch=1/length={}/seed=7", count, active, tokens));
    Indices expected;
    for (int token = 0; token < tokens; ++token) {
      std::vector<std::uint64_t> bits(count);
      for (int expert = 0; expert < count; ++expert)
        bits[expert] = seeded_bits(7, (1ULL << 33) + 1, token * count + expert);
      ties += count - std::ssize(std::set(bits.begin(), bits.end()));
      Indices order(count);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, std::greater(), [&](int expert) { return bits[expert]; });
      expected.insert(expected.end(), order.begin(), order.begin() + active);
    }
    EXPECT_EQ(choice_of(graph, 1).experts, expected) << active;
  }
  EXPECT_GT(ties, 0);
}

TEST(ExpertChoice, OfEachRankIsItsShareOfTheGlobalOne) {
  const Graph graph = graph_of("experts=8/active_experts=3/batch=6/ranks=3");
  Indices joined;
  for (int rank = 0; rank < 3; ++rank) {
    const Indices share = choice_of(rank_share(graph, rank)).experts;
    joined.insert(joined.end(), share.begin(), share.end());
  }
  EXPECT_EQ(joined, choice_of(graph).experts);
}

TEST(ExpertChoice, CountsTheExpertsInUseWhateverWasCountedBefore) {
  for (const int batch : {4, 1, 9, 2, 200, 6}) {
    for (const char* keys : {"experts=32/active_experts=2", "experts=32/active_experts=3",
                             "experts=24/active_experts=2", "experts=32/active_experts=2/seed=1"}) {
      const Graph graph = graph_of(fmt::format("layers=2/decode/batch={}/{}", batch, keys));
      for (const int layer : {0, 1}) {
        const Indices chosen = choice_of(graph, layer).experts;
        EXPECT_EQ(experts_in_use(graph, op_of(graph, layer)), std::set(chosen.begin(), chosen.end()).size())
            << batch << " " << keys;
      }
    }
  }
}

TEST(ExpertsWork, HasThePublishedParameters) {
  const auto params = [](const std::string& keys) {
    return count_work(
               build_graph(Case::from_id("llama/heads=32/head_size=128/length=8/batch=1/decode/" + keys)))
        .params;
  };
  EXPECT_EQ(
      params("layers=32/embedding=4096/kv_heads=8/feed_forward=14336/vocab=32000/experts=8/active_experts=2"),
      46'702'792'704);
  EXPECT_EQ(params("layers=48/embedding=2048/kv_heads=4/feed_forward=768/vocab=151936/qk_norm=true/"
                   "experts=128/active_experts=8"),
            30'532'122'624);
}

TEST(ExpertsWork, CountsTheFlopsOfTheRouterAndOfTheActiveExperts) {
  for (const auto& [mode, tokens, passes] :
       {std::tuple("train", 6, 3), std::tuple("infer", 6, 1), std::tuple("decode", 3, 1)}) {
    const std::string dense = fmt::format("batch=3/{}", mode);  // which has the matmuls of one expert
    EXPECT_EQ(count_work(graph_of(dense + "/experts=8/active_experts=3")).step_flops -
                  count_work(graph_of(dense)).step_flops,
              passes * tokens * 2 * (8 * e + 2 * 3 * e * f))
        << mode;
  }
}

// The two tokens go to 3 of the 4 experts.
const std::string three_in_use = "experts=4/active_experts=2/batch=1/seed=2/";

TEST(ExpertsWork, ReadsOnlyTheExpertsThatHaveAToken) {
  constexpr std::int64_t weights = 3 * e * f, outputs = 2 * f + e;  // of one expert
  constexpr std::int64_t floats = 3 * 2 * e + 4 * e;  // the input, the residual, the output and the router
  // In 4 bits, a row of e has 2 groups, and so has a row of f.
  for (const auto& [precision, bytes] :
       {std::pair("fp32", 4 * floats + 3 * 4 * weights), std::pair("bf16", 2 * floats + 3 * 2 * weights),
        std::pair("int8", 2 * floats + 3 * (weights + 4 * outputs)),
        std::pair("fp8", 2 * floats + 3 * weights + 2 * 4),
        std::pair("w8a16", 2 * floats + 3 * (weights + 2 * outputs)),
        std::pair("w4a16", 2 * floats + 3 * (weights / 2 + 2 * 2 * outputs))}) {
    const Graph graph = graph_of(three_in_use + "infer/" + precision);
    ASSERT_EQ(experts_in_use(graph, op_of(graph)), 3);
    EXPECT_EQ(forward_cost(graph, node_of(graph)).bytes, bytes) << precision;
  }
  const Graph trained = graph_of(three_in_use + "train");
  EXPECT_EQ(forward_cost(trained, node_of(trained)).bytes, 4 * floats + 4 * 4 * weights);
}

TEST(ExpertsWork, AnExpertWithoutATokenTakesMemoryButOnlyItsRouterIsRead) {
  constexpr std::int64_t weights = 3 * e * f, outputs = 2 * f + e;
  for (const auto& [settings, held, read] :
       {std::tuple("decode/bf16", 2 * (weights + e), 2 * e),
        std::tuple("decode/int8", weights + 4 * outputs + 2 * e, 2 * e)}) {
    const auto work = [&](int count) {
      return count_work(graph_of(fmt::format("experts={}/active_experts=2/batch=1/{}", count, settings)));
    };
    EXPECT_EQ(work(9).least_memory_bytes - work(8).least_memory_bytes, held) << settings;
    EXPECT_EQ(work(9).step_bytes - work(8).step_bytes, read) << settings;
  }
  const auto trained = [](int count) {
    return count_work(graph_of(fmt::format("experts={}/active_experts=2/batch=1/adam", count)))
        .least_memory_bytes;
  };
  EXPECT_EQ(trained(9) - trained(8), 3 * 4 * (weights + e));
}

TEST(ExpertsWork, HasAsManyQuantisedLayersAsADenseModel) {
  EXPECT_EQ(count_work(graph_of(three_in_use + "infer/int8")).quantised_layers, 5);
  EXPECT_EQ(count_work(graph_of("batch=1/infer/int8")).quantised_layers, 5);
}

TEST(Experts, RefuseWhatCannotBeIndexed) {
  EXPECT_EQ(build_error(llama("experts=4/active_experts=5/batch=1")),
            "active_experts (5) must be at most experts (4)");
  EXPECT_EQ(build_error(llama("experts=4/active_experts=4/batch=65536/length=8192/infer")),
            "batch * length * active_experts must be under 2^31");
}

TEST(Experts, SurviveAProtocolRoundTrip) {
  const Graph sent = graph_of("layers=2/experts=8/active_experts=3/batch=2");
  const Experts& op = op_of(sent, 1);
  EXPECT_EQ(Json(node_of(sent, 1)), (Json{{"op", "experts"},
                                          {"input", op.input},
                                          {"router", op.router},
                                          {"gate_and_up", op.gate_and_up},
                                          {"down", op.down},
                                          {"residual", *op.residual},
                                          {"active", 3},
                                          {"layer", 1},
                                          {"output", node_of(sent, 1).output},
                                          {"prefill", false}}));
  const auto received = Json::parse(to_line(sent)).get<Graph>();
  EXPECT_EQ(to_line(received), to_line(sent));
  EXPECT_EQ(choice_of(received, 1).experts, choice_of(sent, 1).experts);
}

TEST(Experts, AreAFeatureThatAnOlderWorkerLacks) {
  EXPECT_THAT(all_features(), Contains("experts"));
  Features older = all_features();
  std::erase(older, "experts");
  EXPECT_THAT(features_missing(graph_of("experts=4/active_experts=2/batch=1"), older),
              ElementsAre("experts"));
  EXPECT_THAT(features_missing(graph_of("batch=1"), older), ElementsAre());
  EXPECT_THAT(first_release_features(), ::testing::Not(Contains("experts")));
}

}  // namespace
}  // namespace dnnsweep
