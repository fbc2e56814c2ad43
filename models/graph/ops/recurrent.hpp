// A stack of recurrent cells.
#pragma once

#include "models/graph/op_rules.hpp"

namespace dnnsweep {

enum class Cell { rnn, lstm, gru };
constexpr auto names(Cell) { return name_list("rnn", "lstm", "gru"); }
constexpr int gate_count(Cell cell) { return std::array{1, 4, 3}.at(static_cast<std::size_t>(cell)); }

/// [length, batch, E] -> the same: stacked cells from a zero state. Each list has one tensor a layer. The
/// gates are i, f, g, o for an LSTM and r, z, n for a GRU.
struct Recurrent {
  static constexpr std::string_view name = "recurrent";
  TensorId input{};
  Cell cell = Cell::rnn;
  std::vector<TensorId> input_weights = {};  // [gates * E, E]
  std::vector<TensorId> state_weights = {};  // [gates * E, E]
  std::vector<TensorId> input_biases = {};   // [gates * E]
  std::vector<TensorId> state_biases = {};   // [gates * E]

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(input);
    DNNSWEEP_FIELD(cell);
    DNNSWEEP_FIELD(input_weights, Role::parameter);
    DNNSWEEP_FIELD(state_weights, Role::parameter);
    DNNSWEEP_FIELD(input_biases, Role::parameter);
    DNNSWEEP_FIELD(state_biases, Role::parameter);
  }
  OpTraits traits() const { return {.batch_axis = 1, .refused_if_quantised = "recurrent cells"}; }
  Shape shape(const Tensors& tensors) const {
    for (const auto* list : {&state_weights, &input_biases, &state_biases})
      expect(list->size() == input_weights.size(), "its four lists must have one tensor for each layer");
    const Shape& in = shape_of_rank(tensors[input], 3);
    const std::int64_t gates = gate_count(cell) * in[2];
    for (std::size_t layer = 0; layer < input_weights.size(); ++layer) {
      expect_shape(tensors[input_weights.at(layer)], {gates, in[2]});
      expect_shape(tensors[state_weights.at(layer)], {gates, in[2]});
      expect_shape(tensors[input_biases.at(layer)], {gates});
      expect_shape(tensors[state_biases.at(layer)], {gates});
    }
    return in;
  }
  std::int64_t multiply_adds(const Tensors& tensors) const {
    return product(
        {tensors[input].rows(), std::ssize(input_weights), 2, tensors[input_weights.at(0)].size()});
  }
};

}  // namespace dnnsweep
