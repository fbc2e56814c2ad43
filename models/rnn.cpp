#include "models/family.hpp"

namespace dnnsweep {
namespace {

void build(Builder& b, const Case& spec) {
  const std::int64_t vocab = spec[Key::vocab];
  b.set_batch_axis(1);
  TensorId x = b.add(Embedding{b.tokens({spec[Key::length], spec[Key::batch]}, vocab),
                               b.table(vocab, spec[Key::embedding])});
  x = b.recurrent(x, spec.choice<Cell>(Key::cell), spec[Key::layers]);
  b.softmax_loss(b.dense(x, vocab));
}

}  // namespace

Family rnn_family() {
  return {"rnn",
          "stacked recurrent cells",
          {{Key::cell, "the type of cell"},
           {Key::layers, "stacked cells"},
           {Key::embedding, "the width of the embedding and the cells"},
           {Key::length, "tokens in a sequence"},
           {Key::vocab, "distinct tokens"}},
          build};
}

}  // namespace dnnsweep
