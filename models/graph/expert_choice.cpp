#include "models/graph/expert_choice.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "models/graph/seeded.hpp"

namespace dnnsweep {
namespace {

constexpr std::uint64_t first_stream = std::uint64_t{1} << 33;

/// The experts with the largest seeded bits, in descending order. The lower expert wins a tie.
std::vector<std::int32_t> experts_of_token(const Graph& graph, const Experts& op, std::int64_t token) {
  const std::int64_t count = op.count(graph.tensors);
  const std::uint64_t first = static_cast<std::uint64_t>(graph.rank * graph[op.input].rows() + token) * count;
  std::vector<std::pair<std::int32_t, std::int32_t>> ranked(count);
  for (std::int32_t expert = 0; expert < count; ++expert) {
    const std::uint64_t bits = seeded_bits(graph.settings.seed, first_stream + op.layer, first + expert);
    ranked[expert] = {-static_cast<std::int32_t>(bits), expert};
  }
  std::ranges::partial_sort(ranked, ranked.begin() + op.active);
  std::vector<std::int32_t> chosen(op.active);
  for (std::int64_t i = 0; i < op.active; ++i) chosen[i] = ranked[i].second;
  return chosen;
}

}  // namespace

ExpertChoice choose_experts(const Graph& graph, const Experts& op) {
  ExpertChoice choice{{}, {}, std::vector<std::int64_t>(op.count(graph.tensors) + 1)};
  for (std::int64_t token = 0; token < graph[op.input].rows(); ++token) {
    for (const std::int32_t expert : experts_of_token(graph, op, token)) {
      choice.experts.push_back(expert);
      ++choice.starts[expert + 1];
    }
  }
  std::partial_sum(choice.starts.begin(), choice.starts.end(), choice.starts.begin());
  choice.pairs.resize(choice.experts.size());
  std::vector<std::int64_t> next = choice.starts;
  for (std::int32_t pair = 0; pair < std::ssize(choice.experts); ++pair)
    choice.pairs[next[choice.experts[pair]]++] = pair;
  return choice;
}

std::int64_t experts_in_use(const Graph& graph, const Experts& op) {
  std::set<std::int32_t> used;
  const std::int64_t tokens = graph[op.input].rows();
  for (std::int64_t token = 0; token < tokens && std::ssize(used) < op.count(graph.tensors); ++token) {
    const std::vector<std::int32_t> chosen = experts_of_token(graph, op, token);
    used.insert(chosen.begin(), chosen.end());
  }
  return std::ssize(used);
}

}  // namespace dnnsweep
