#include "models/graph/expert_choice.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "models/graph/seeded.hpp"

namespace dnnsweep {
namespace {

/// All that decides the experts of a graph's tokens.
struct Routing {
  std::int64_t seed, layer, count, active, first_token;

  auto operator<=>(const Routing&) const = default;
};

Routing routing_of(const Graph& graph, const Experts& op) {
  return {graph.settings.seed, op.layer, op.count(graph.tensors), op.active,
          graph.rank * graph[op.input].rows()};
}

/// The experts with the largest seeded bits, in descending order. The lower expert wins a tie.
std::vector<std::int32_t> experts_of_token(Routing routing, std::int64_t token) {
  const std::uint64_t stream = (std::uint64_t{1} << 33) + routing.layer;
  const std::uint64_t first = static_cast<std::uint64_t>(routing.first_token + token) * routing.count;
  std::vector<std::int64_t> largest(routing.active, -1);
  std::vector<std::int32_t> chosen(routing.active);
  for (std::int32_t expert = 0; expert < routing.count; ++expert) {
    const auto bits = static_cast<std::int64_t>(seeded_bits(routing.seed, stream, first + expert));
    std::int64_t place = routing.active - 1;
    if (bits <= largest[place]) continue;
    for (; place > 0 && bits > largest[place - 1]; --place) {
      largest[place] = largest[place - 1];
      chosen[place] = chosen[place - 1];
    }
    largest[place] = bits;
    chosen[place] = expert;
  }
  return chosen;
}

/// What is known of a routing's first `tokens` tokens.
struct FirstUses {
  std::int64_t tokens = 0;
  std::vector<bool> used;                  // by expert
  std::vector<std::int64_t> first_tokens;  // of the experts in use, in ascending order
};

}  // namespace

ExpertChoice choose_experts(const Graph& graph, const Experts& op) {
  const Routing routing = routing_of(graph, op);
  ExpertChoice choice{{}, {}, std::vector<std::int64_t>(routing.count + 1)};
  for (std::int64_t token = 0, tokens = graph[op.input].rows(); token < tokens; ++token) {
    for (const std::int32_t expert : experts_of_token(routing, token)) {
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
  // A sweep's cases have few routings between them, so each token is routed once for all batches and lengths.
  constexpr std::size_t most_routings = 10'000;
  thread_local std::map<Routing, FirstUses> known;
  if (known.size() > most_routings) known.clear();
  const Routing routing = routing_of(graph, op);
  const std::int64_t tokens = graph[op.input].rows();
  FirstUses& uses = known[routing];
  uses.used.resize(routing.count);
  for (; uses.tokens < tokens && std::ssize(uses.first_tokens) < routing.count; ++uses.tokens) {
    for (const std::int32_t expert : experts_of_token(routing, uses.tokens)) {
      if (!uses.used[expert]) uses.first_tokens.push_back(uses.tokens);
      uses.used[expert] = true;
    }
  }
  return std::ranges::lower_bound(uses.first_tokens, tokens) - uses.first_tokens.begin();
}

}  // namespace dnnsweep
