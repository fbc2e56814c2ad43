// Which experts each token goes to. The choice is seeded, so a backend may use it when it plans.
#pragma once

#include <span>
#include <vector>

#include "models/graph/graph.hpp"

namespace dnnsweep {

/// Pair p is token p / active with the (p % active)-th of its experts.
struct ExpertChoice {
  std::vector<std::int32_t> experts;  // of each pair
  std::vector<std::int32_t> pairs;    // sorted by expert, and then by token
  std::vector<std::int64_t> starts;   // of each expert in `pairs`, and then the end

  std::span<const std::int32_t> pairs_of(std::int64_t expert) const {
    return {pairs.begin() + starts[expert], pairs.begin() + starts[expert + 1]};
  }
};

/// For the tokens of `graph`, which may be one rank's share.
ExpertChoice choose_experts(const Graph& graph, const Experts& op);

}  // namespace dnnsweep
