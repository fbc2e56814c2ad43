#include "models/graph/batch.hpp"

#include <gmock/gmock.h>

#include "models/family.hpp"
#include "models/graph/seeded.hpp"
#include "models/graph/work.hpp"

namespace dnnsweep {
namespace {

using Indices = std::vector<std::int32_t>;

const std::string rnn = "rnn/layers=1/lstm/embedding=4/length=2/vocab=1000/batch=6";
const std::string fc = "fc/layers=1/nodes=4/input=5/output=1000/batch=6";

Graph graph_of(const std::string& id) { return build_graph(Case::from_id(id)); }
TensorId labels_of(const Graph& graph) { return as_loss(graph.nodes.back().op)->target; }

Indices seeded_labels(const Graph& graph) {
  Indices labels(graph[labels_of(graph)].size());
  fill_indices(graph[labels_of(graph)], graph.settings.seed, 0, labels);
  return labels;
}

Indices picked(const Indices& all, const std::vector<int>& places) {
  Indices some(places.size());
  std::ranges::transform(places, some.begin(), [&](int place) { return all.at(place); });
  return some;
}

TEST(Ranks, AreInAnIdOnlyForTrainingOnSeveral) {
  EXPECT_EQ(Case::from_id(fc + "/ranks=1/feed=device").id(),
            fc + "/train/fp32/rmsprop/learning_rate=0.001/seed=42");
  EXPECT_EQ(short_id(Case::from_id(fc + "/feed=serial/ranks=3")), fc + "/ranks=3/feed=serial/train");
  EXPECT_EQ(Case::from_id(fc + "/ranks=4/infer"), Case::from_id(fc + "/infer"));
  EXPECT_THROW(Case::from_id(fc + "/ranks=4"), ModelError);
}

TEST(Ranks, TakeConsecutiveSharesAlongTheBatchAxis) {
  EXPECT_EQ(seeded_labels(rank_share(graph_of(fc + "/ranks=3"), 1)),
            picked(seeded_labels(graph_of(fc)), {2, 3}));
  EXPECT_EQ(seeded_labels(rank_share(graph_of(rnn + "/ranks=3"), 2)),
            picked(seeded_labels(graph_of(rnn)), {4, 5, 10, 11}));
}

TEST(Ranks, CountTheWorkOfAllAndTheMemoryOfOne) {
  const Work all = count_work(graph_of(rnn + "/ranks=3"));
  EXPECT_EQ(all.step_flops, count_work(graph_of(rnn)).step_flops);
  EXPECT_EQ(all.least_memory_bytes, count_work(graph_of(rnn + "/batch=2")).least_memory_bytes);
}

TEST(Feed, RotatesTheExamplesWithinEachRank) {
  const Graph share = rank_share(graph_of(rnn + "/ranks=2/feed=serial"), 1);
  Indices third(6);
  fill_host_batch(share, labels_of(share), 2, third.data());
  EXPECT_EQ(third, picked(seeded_labels(graph_of(rnn)), {5, 3, 4, 11, 9, 10}));
}

TEST(Feed, CopiesInputsAndLabelsButNoCache) {
  EXPECT_EQ(feed_bytes(graph_of(fc)), 0);
  EXPECT_EQ(feed_bytes(graph_of(fc + "/feed=serial/bf16")), 4 * (6 * 5 + 6));
  for (const std::string model : {"transformer", "llama/feed_forward=8"})
    EXPECT_EQ(feed_bytes(graph_of(
                  model + "/layers=1/embedding=8/heads=2/length=9/vocab=7/batch=3/decode/feed=serial")),
              4 * 2 * 3);
}

}  // namespace
}  // namespace dnnsweep
