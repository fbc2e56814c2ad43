#include "tests/backends/cudnn/mock/cells.hpp"

#include <algorithm>
#include <cmath>

namespace dnnsweep::mock {
namespace {

float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

/// The sums of one unit at one position of one sequence.
struct Unit {
  Unit(const GateSums& all, Index place, Index width, Index gates)
      : sums(all), first(place / width * width * gates + place % width), step(width) {}

  Index at(int gate) const { return first + gate * step; }
  float sum(int gate) const { return sums.input[at(gate)] + sums.state[at(gate)]; }
  float gate(int id) const { return sigmoid(sum(id)); }
  float lstm_memory(float before) const { return gate(1) * before + gate(0) * std::tanh(sum(2)); }
  float gru_candidate() const { return std::tanh(sums.input[at(2)] + gate(0) * sums.state[at(2)]); }

  const GateSums& sums;
  Index first, step;
};

/// [N, ...] of [T, N, ...].
Array at_position(const Array& all, Index t) {
  Array part(Sizes(all.sizes.begin() + 1, all.sizes.end()));
  std::copy_n(&all[t * part.count()], part.count(), &part[0]);
  return part;
}

void add_at_position(Array& all, Index t, const Array& part) {
  for (Index i = 0; i < part.count(); ++i) all[t * part.count() + i] += part[i];
}

}  // namespace

Array Cells::forward(GateSums& sums, const Array& state_weights) const {
  const Index length = sums.input.sizes[0], batch = sums.input.sizes[1], width = state_weights.sizes[1];
  const Array weights = state_weights.transposed().rounded(multiplied);
  Array hidden({length, batch, width}), state({batch, width}), memory({batch, width});
  for (Index t = 0; t < length; ++t) {
    add_at_position(sums.state, t, gemm(Array(state).rounded(multiplied), weights));
    for (Index i = 0; i < state.count(); ++i) {
      const Unit unit(sums, t * state.count() + i, width, gates());
      if (mode == CUDNN_LSTM) {
        memory[i] = unit.lstm_memory(memory[i]);
        state[i] = unit.gate(3) * std::tanh(memory[i]);
      } else if (mode == CUDNN_GRU) {
        state[i] = (1 - unit.gate(1)) * unit.gru_candidate() + unit.gate(1) * state[i];
      } else {
        state[i] = mode == CUDNN_RNN_TANH ? std::tanh(unit.sum(0)) : std::max(unit.sum(0), 0.0F);
      }
    }
    state = std::move(state).rounded(stored);
    add_at_position(hidden, t, state);
  }
  return hidden;
}

GateSums Cells::backward(const GateSums& sums, const Array& state_weights, const Array& hidden,
                         Array gradient) const {
  const Index length = hidden.sizes[0], width = hidden.sizes[2], units = hidden.count() / length;
  const Array weights = Array(state_weights).rounded(multiplied);
  const auto before = [&](const Array& all, Index at) { return at < units ? 0 : all[at - units]; };
  Array memory(hidden.sizes), memory_gradient({units});
  for (Index at = 0; mode == CUDNN_LSTM && at < memory.count(); ++at)
    memory[at] = Unit(sums, at, width, gates()).lstm_memory(before(memory, at));

  GateSums result{Array(sums.input.sizes), Array(sums.input.sizes)};
  for (Index t = length - 1; t >= 0; --t) {
    for (Index at = t * units; at < (t + 1) * units; ++at) {
      const Unit unit(sums, at, width, gates());
      const auto give = [&](int gate, float d) {
        result.input[unit.at(gate)] = result.state[unit.at(gate)] = d;
      };
      const float dh = gradient[at];
      if (mode == CUDNN_LSTM) {
        const float i = unit.gate(0), f = unit.gate(1), g = std::tanh(unit.sum(2)), o = unit.gate(3);
        const float squashed = std::tanh(memory[at]);
        const float dc = memory_gradient[at % units] + dh * o * (1 - squashed * squashed);
        give(0, dc * g * i * (1 - i));
        give(1, dc * before(memory, at) * f * (1 - f));
        give(2, dc * i * (1 - g * g));
        give(3, dh * squashed * o * (1 - o));
        memory_gradient[at % units] = dc * f;
      } else if (mode == CUDNN_GRU) {
        const float r = unit.gate(0), z = unit.gate(1), n = unit.gru_candidate();
        const float dn = dh * (1 - z) * (1 - n * n);
        give(0, dn * sums.state[unit.at(2)] * r * (1 - r));
        give(1, dh * (before(hidden, at) - n) * z * (1 - z));
        give(2, dn);
        result.state[unit.at(2)] *= r;
        if (t > 0) gradient[at - units] += dh * z;
      } else {
        give(0, dh * (mode == CUDNN_RNN_TANH ? 1 - hidden[at] * hidden[at]
                                             : static_cast<float>(hidden[at] > 0)));
      }
    }
    if (t > 0)
      add_at_position(gradient, t - 1, gemm(at_position(result.state, t).rounded(multiplied), weights));
  }
  return {std::move(result.input).rounded(stored), std::move(result.state).rounded(stored)};
}

}  // namespace dnnsweep::mock
