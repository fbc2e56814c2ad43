// The lookup of tokens in a table.
#pragma once

#include <algorithm>

#include "models/graph/op_rules.hpp"

namespace dnnsweep {

/// [A, B] -> [A, B, E]: table[tokens[a, b]] + positions[first_position + b].
struct Embedding {
  static constexpr std::string_view name = "embedding";
  TensorId tokens{};
  TensorId table{};                        // [vocab, E]
  std::optional<TensorId> positions = {};  // [length, E]
  std::int64_t first_position = 0;

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(tokens, Role::indices);
    DNNSWEEP_FIELD(table, Role::parameter);
    DNNSWEEP_FIELD(positions, Role::parameter);
    DNNSWEEP_FIELD(first_position, .least = 0);
  }
  OpTraits traits() const { return {.batch_axis = any_axis}; }
  Shape shape(const Tensors& tensors) const {
    const Shape& in = shape_of_rank(tensors[tokens], 2);
    const std::int64_t width = shape_of_rank(tensors[table], 2)[1];
    if (positions) {
      expect_shape(tensors[*positions],
                   {std::max(tensors[*positions].shape[0], first_position + in[1]), width});
    }
    return {in[0], in[1], width};
  }
  std::int64_t reads(const Tensors& tensors) const {
    const Shape out = shape(tensors);
    return sum({tensors[tokens].size(), element_count(out), positions ? product({out[1], out[2]}) : 0});
  }
  Sharing sharing(TensorId parameter) const { return {positions == parameter ? "" : "rows"}; }
  void check(const auto& graph) const {
    expect(!positions || graph.batch_axis == 0, "positions need a batch_axis of 0");
    const std::int64_t classes = graph[tokens].fill.classes, rows = graph[table].shape[0];
    expect(classes <= rows, "{} has {} classes, and {} only {} rows",
           {graph[tokens], classes, graph[table], rows});
  }
};

}  // namespace dnnsweep
