#include <cmath>

#include "suite/verify/arithmetic.hpp"
#include "suite/verify/entries.hpp"

namespace dnnsweep::verify {
namespace {

/// Moves one sequence's state on, given Wx + bW and Rh + bR.
void advance(Cell cell, const Values& wx, const Values& rh, Values& h, Values& c) {
  const Index width = std::ssize(h);
  for (Index j = 0; j < width; ++j) {
    const auto gate = [&](Index g) { return wx[g * width + j] + rh[g * width + j]; };
    if (cell == Cell::rnn) {
      h[j] = std::tanh(gate(0));
    } else if (cell == Cell::lstm) {
      c[j] = sigmoid(gate(1)) * c[j] + sigmoid(gate(0)) * std::tanh(gate(2));
      h[j] = sigmoid(gate(3)) * std::tanh(c[j]);
    } else {
      const double candidate = std::tanh(wx[2 * width + j] + sigmoid(gate(0)) * rh[2 * width + j]);
      h[j] = (1 - sigmoid(gate(1))) * candidate + sigmoid(gate(1)) * h[j];
    }
  }
}

}  // namespace

template <>
Values ReferenceOps::compute(const Recurrent& op) const {
  Values x = values.at(op.input);
  for (std::size_t layer = 0; layer < op.input_weights.size(); ++layer) {
    std::vector<Values> h(out[1], Values(out[2]));
    std::vector<Values> c = h;
    Values y;
    for (Index r = 0; r < out[0] * out[1]; ++r) {
      const Index b = r % out[1];
      const Values wx =
          affine(values.at(op.input_weights[layer]), row(x, r, out[2]), values.at(op.input_biases[layer]));
      const Values rh = affine(values.at(op.state_weights[layer]), h[b], values.at(op.state_biases[layer]));
      advance(op.cell, wx, rh, h[b], c[b]);
      append(y, h[b]);
    }
    x = y;
  }
  return x;
}

void add_recurrent(Entries& table) {
  for (const Cell cell : {Cell::rnn, Cell::lstm, Cell::gru}) {
    const auto stack = [&](const char* suffix, const Shape& shape, std::int64_t layers) {
      table.add(std::string(name_of(cell)) + suffix, [=](Builder& b) {
        const Embedding lookup{b.tokens({shape[0], shape[1]}, 13), b.table(13, shape[2])};
        classify(b, b.recurrent(b.add(lookup), cell, layers));
      });
    };
    stack("", {5, 3, 17}, 2);
    stack("_of_one_token", {1, 1, 5}, 1);
    stack("_large", {3, 18, 40}, 3);
  }
}

}  // namespace dnnsweep::verify
