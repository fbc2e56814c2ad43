// A causal decoder. Its parameters are made first, as decoding runs through them twice: once to fill the
// caches and once in the step.
#include <fmt/format.h>

#include "models/family.hpp"

namespace dnnsweep {
namespace {

struct Layer {
  Weights attention_norm, qkv, output, feed_forward_norm, up, down;
  std::optional<TensorId> past = {};  // the prefill's Q, K and V
};

Layer make_layer(Builder& b, std::int64_t e) {
  return {b.norm_weights(e), b.weights({3 * e, e}, true), b.weights({e, e}, true),
          b.norm_weights(e), b.weights({4 * e, e}, true), b.weights({e, 4 * e}, true)};
}

TensorId project(Builder& b, TensorId x, const Layer& layer) {
  return b.dense(b.layer_norm(x, layer.attention_norm), layer.qkv);
}

Op attention_in(Mode mode, TensorId qkv, std::int64_t heads, const Layer& layer) {
  if (mode == Mode::decode) return CachedAttention{qkv, layer.past, heads};
  if (mode == Mode::prefill) return GroupedAttention{{qkv, heads, heads}, true};
  return Attention{qkv, {}, heads, true};
}

TensorId finish_layer(Builder& b, TensorId x, TensorId attended, const Layer& layer) {
  x = b.dense(attended, layer.output, {.residual = x});
  const TensorId hidden = b.add(Gelu{{b.dense(b.layer_norm(x, layer.feed_forward_norm), layer.up)}});
  return b.dense(hidden, layer.down, {.residual = x});
}

bool heads_divide_embedding(const Case& spec) { return spec[Key::embedding] % spec[Key::heads] == 0; }

void build(Builder& b, const Case& spec) {
  const std::int64_t e = spec[Key::embedding];
  const std::int64_t length = spec[Key::length];
  const std::int64_t vocab = spec[Key::vocab];
  const std::int64_t heads = spec[Key::heads];
  if (!heads_divide_embedding(spec))
    throw ModelError(fmt::format("heads ({}) must divide embedding ({})", heads, e));
  const TensorId table = b.table(vocab, e);
  const TensorId positions = b.table(length, e);
  std::vector<Layer> layers;
  while (std::ssize(layers) < spec[Key::layers]) layers.push_back(make_layer(b, e));

  const Text text{spec[Key::batch], length, vocab};
  const Mode mode = spec.settings().mode;
  const std::int64_t first = mode == Mode::decode ? length - 1 : 0;
  if (first > 0) {
    b.set_prefill(true);
    TensorId x = b.add(Embedding{b.tokens_of(text, 0, first), table, positions});
    for (Layer& layer : layers) {
      layer.past = project(b, x, layer);
      if (&layer == &layers.back()) break;  // no cache depends on the rest
      x = finish_layer(b, x, b.add(Attention{*layer.past, {}, heads, true}), layer);
    }
    b.set_prefill(false);
  }

  TensorId x = b.add(Embedding{b.tokens_of(text, first, length), table, positions, first});
  for (const Layer& layer : layers) {
    x = finish_layer(b, x, b.add(attention_in(mode, project(b, x, layer), heads, layer)), layer);
  }
  if (mode == Mode::prefill) x = b.add(LastPosition{x});
  const TensorId logits = b.dense(b.layer_norm(x), vocab);
  b.softmax_loss(logits, b.labels_of(text, length - b.shape(x)[1], length));
}

}  // namespace

Family transformer_family() {
  return {.name = "transformer",
          .summary = "a causal Transformer decoder",
          .hyperparameters = {{Key::layers, "decoder layers"},
                              {Key::embedding, "the model's width"},
                              {Key::heads, "attention heads, a divisor of embedding"},
                              {Key::length, "tokens in a sequence"},
                              {Key::vocab, "distinct tokens"}},
          .build = build,
          .constraints = {{Key::heads, heads_divide_embedding}},
          .decodes = true};
}

}  // namespace dnnsweep
