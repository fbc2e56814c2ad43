// A mixture of experts. models/graph/expert_choice.hpp gives the experts of each token.
#pragma once

#include "models/graph/op_rules.hpp"

namespace dnnsweep {

struct Experts;
struct Graph;

/// The number of experts that have a token.
std::int64_t experts_in_use(const Graph& graph, const Experts& op);

/// [batch, length, E] -> the same: residual + the sum of share * down(swiglu(gate_and_up(input))) over each
/// token's `active` experts, which choose_experts() gives. The shares are a softmax over their router logits.
/// Expert e owns the e-th of X equal runs of rows in both weights.
struct Experts {
  static constexpr std::string_view name = "experts";
  static constexpr std::int64_t max_count = 4096;
  TensorId input{};
  TensorId router{};                      // [X, E]; never quantised
  TensorId gate_and_up{};                 // [X * 2F, E]
  TensorId down{};                        // [X * E, F]
  std::optional<TensorId> residual = {};  // as the output
  std::int64_t active = 1;
  std::int64_t layer = 0;  // selects the random stream of the choice

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(input);
    DNNSWEEP_FIELD(router, Role::parameter);
    DNNSWEEP_FIELD(gate_and_up, Role::parameter);
    DNNSWEEP_FIELD(down, Role::parameter);
    DNNSWEEP_FIELD(residual);
    DNNSWEEP_FIELD(active);
    DNNSWEEP_FIELD(layer, .least = 0);
  }
  OpTraits traits() const { return {.depends_on_place = true, .also_reads_input_unquantised = true}; }
  Shape shape(const Tensors& tensors) const {
    const Shape& in = shape_of_rank(tensors[input], 3);
    const std::int64_t x = count(tensors), f = width(tensors);
    expect(x <= max_count, "experts ({}) must be at most {}", {x, max_count});
    expect(active <= x, "active_experts ({}) must be at most experts ({})", {active, x});
    expect_shape(tensors[router], {x, in[2]});
    expect_shape(tensors[gate_and_up], {product({x, 2, f}), in[2]});
    expect_shape(tensors[down], {product({x, in[2]}), f});
    expect_shape(tensors, residual, in);
    expect(product({in[0], in[1], active}) <= INT32_MAX,
           "batch * length * active_experts must be under 2^31");
    return in;
  }
  std::int64_t multiply_adds(const Tensors& tensors) const {
    return product({tensors[input].size(), sum({count(tensors), product({active, 3, width(tensors)})})});
  }
  std::vector<MatmulOperands> quantised_matmuls(const Tensors&, Precision) const {
    return {{input, gate_and_up}, {down, down}};
  }
  /// Outside training, an expert without a token is not read.
  std::vector<RowsRead> rows_read(const auto& graph) const {
    if (graph.settings.training()) return {};
    const std::int64_t used = experts_in_use(graph, *this);
    return {{gate_and_up, used * 2 * width(graph.tensors)}, {down, used * graph[input].shape.back()}};
  }
  /// X and F.
  std::int64_t count(const Tensors& tensors) const { return tensors[router].shape[0]; }
  std::int64_t width(const Tensors& tensors) const { return tensors[down].shape.back(); }
};

}  // namespace dnnsweep
