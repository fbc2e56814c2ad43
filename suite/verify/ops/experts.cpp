#include <cmath>

#include "models/graph/expert_choice.hpp"
#include "suite/verify/arithmetic.hpp"
#include "suite/verify/entries.hpp"

namespace dnnsweep::verify {
namespace {

void mixture(Builder& b, TensorId x, Index count, Index active, Index width, bool residual) {
  const Index e = b.shape(x).back();
  classify(b, b.add(Experts{x, b.weights({count, e}, false).weight,
                            b.weights({count * 2 * width, e}, false).weight,
                            b.weights({count * e, width}, false).weight,
                            residual ? std::optional(x) : std::nullopt, active, count % 3}));
}

}  // namespace

template <>
Values ReferenceOps::compute(const Experts& op) const {
  const Index e = out.back(), f = op.width(graph.tensors);
  const ExpertChoice choice = choose_experts(graph, op);
  Values y(element_count(out));
  for (Index r = 0; r < graph[op.input].rows(); ++r) {
    const Row x = row(values.at(op.input), r, e);
    const auto chosen = std::span(choice.experts).subspan(r * op.active, op.active);
    Values logits;
    for (const Index expert : chosen) logits.push_back(dot(row(values.at(op.router), expert, e), x));
    for (Index slot = 0; slot < op.active; ++slot) {
      const Index expert = chosen[slot];
      Values hidden(f);
      for (Index j = 0; j < f; ++j) {
        const double gate = dot(row(values.at(op.gate_and_up), 2 * expert * f + j, e), x);
        hidden[j] =
            gate * sigmoid(gate) * dot(row(values.at(op.gate_and_up), (2 * expert + 1) * f + j, e), x);
      }
      const double share = std::exp(logits[slot] - log_sum_exp(logits));
      for (Index j = 0; j < e; ++j)
        y[r * e + j] += share * dot(row(values.at(op.down), expert * e + j, f), hidden);
    }
  }
  return finish(y, op.residual, Activation::none);
}

void add_experts(Entries& table) {
  table.add("experts", [](Builder& b) { mixture(b, rows(b, {3, 7, 18}), 5, 2, 11, false); });
  table.add("experts_with_residual", [](Builder& b) { mixture(b, rows(b, {2, 19, 32}), 4, 4, 48, true); });
  table.add("experts_without_tokens", [](Builder& b) { mixture(b, rows(b, {2, 1, 16}), 12, 3, 16, true); });
  table.add("experts_one_active", [](Builder& b) { mixture(b, rows(b, {1, 9, 8}), 3, 1, 5, false); });
  // A user's graph may do this. Neither the input nor the residual then takes a gradient.
  table.add("experts_on_the_input", [](Builder& b) { mixture(b, b.input({2, 5, 16}), 4, 2, 8, true); });
}

}  // namespace dnnsweep::verify
