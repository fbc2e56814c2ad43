#include "models/graph/features.hpp"

#include <algorithm>

namespace dnnsweep {
namespace {

template <class... Ops>
constexpr auto op_names(const std::variant<Ops...>* /*list*/) {
  return name_list(Ops::name...);
}

}  // namespace

Features all_features() {
  Features features;
  const auto add = [&](const auto& words) { features.insert(features.end(), words.begin(), words.end()); };
  add(names(Mode{}));
  add(names(Precision{}));
  add(names(Optimizer{}));
  add(name_list("ranks", name_of(Feed::serial), name_of(Feed::overlapped)));
  add(op_names(static_cast<const Op*>(nullptr)));
  return features;
}

Features first_release_features() {
  // clang-format off
  return {"train", "infer", "decode",
          "fp32", "tf32", "bf16", "fp16",
          "rmsprop", "sgd", "momentum", "adam",
          "dense", "conv", "batch_norm", "layer_norm", "relu", "gelu", "pool", "global_pool", "concat",
          "upsample", "embedding", "recurrent", "attention", "cached_attention", "softmax_loss", "focal_loss",
          "huber_loss"};
  // clang-format on
}

Features features_needed(const Graph& graph) {
  Features features;
  const auto add = [&](std::string_view word) {
    if (std::ranges::count(features, word) == 0) features.emplace_back(word);
  };
  if (graph.source) add(graph.source->model);
  add(name_of(graph.settings.mode));
  add(name_of(graph.settings.precision));
  if (graph.settings.training()) add(name_of(graph.settings.optimizer));
  if (graph.settings.data_parallel()) add("ranks");
  if (graph.settings.feed != Feed::device) add(name_of(graph.settings.feed));
  for (const Node& node : graph.nodes) add(op_name(node.op));
  return features;
}

Features features_missing(const Graph& graph, const Features& listed) {
  Features missing = features_needed(graph);
  std::erase_if(missing, [&](const std::string& word) { return std::ranges::count(listed, word) != 0; });
  return missing;
}

}  // namespace dnnsweep
