#include <cmath>

#include "suite/verify/arithmetic.hpp"
#include "suite/verify/entries.hpp"

namespace dnnsweep::verify {

template <>
Values ReferenceOps::compute(const Embedding& op) const {
  Values y;
  for (const double token : values.at(op.tokens))
    append(y, row(values.at(op.table), std::lround(token), out[2]));
  for (Index i = 0; op.positions && i < std::ssize(y); ++i) {
    y[i] += values.at(*op.positions)[op.first_position * out[2] + i % (out[1] * out[2])];
  }
  return y;
}

void add_embedding(Entries& table) {
  table.add("embedding_of_repeated_tokens",
            [](Builder& b) { classify(b, b.add(Embedding{b.tokens({40, 25}, 3), b.table(3, 40)})); });
  table.add("embedding_tied_with_positions", [](Builder& b) {
    const Weights tied = b.weights({40, 17}, false);
    const TensorId x = b.add(Embedding{b.tokens({3, 5}, 40), tied.weight, b.table(9, 17), 2});
    b.softmax_loss(b.dense(x, tied));
  });
}

}  // namespace dnnsweep::verify
