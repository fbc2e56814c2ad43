// The decoder of Llama, Mistral, Mixtral and Qwen. Its parameters are made first, as a seeded cache takes the
// streams after theirs.
#include "models/family.hpp"

namespace dnnsweep {
namespace {

struct Layer {
  TensorId attention_norm{};
  Weights qkv;
  std::optional<TensorId> query_norm, key_norm;
  Weights output;
  TensorId feed_forward_norm{};
  std::optional<TensorId> router;
  Weights gate_and_up, down;
};

Layer make_layer(Builder& b, const Case& spec) {
  const std::int64_t e = spec[Key::embedding], d = spec[Key::head_size], f = spec[Key::feed_forward];
  const std::int64_t qkv_width = product({spec[Key::heads] + 2 * spec[Key::kv_heads], d});
  const std::int64_t experts = spec[Key::experts], copies = std::max<std::int64_t>(experts, 1);
  const auto head_norm = [&] {
    return spec.is_true(Key::qk_norm) ? std::optional(b.norm_scale(d)) : std::nullopt;
  };
  return {.attention_norm = b.norm_scale(e),
          .qkv = b.weights({qkv_width, e}, spec.is_true(Key::qkv_bias)),
          .query_norm = head_norm(),
          .key_norm = head_norm(),
          .output = b.weights({e, spec[Key::heads] * d}, false),
          .feed_forward_norm = b.norm_scale(e),
          .router = experts > 0 ? std::optional(b.weights({experts, e}, false).weight) : std::nullopt,
          .gate_and_up = b.weights({copies * 2 * f, e}, false),
          .down = b.weights({copies * e, f}, false)};
}

TensorId attend(Builder& b, const Case& spec, TensorId qkv, const Layer& layer) {
  const Mode mode = spec.settings().mode;
  const std::int64_t past = mode == Mode::decode ? spec[Key::length] - 1 : 0;
  GroupedHeads heads{qkv, spec[Key::heads], spec[Key::kv_heads]};
  heads.input = b.add(Rotary{heads, past, layer.query_norm, layer.key_norm});
  if (mode != Mode::decode) return b.add(GroupedAttention{heads, mode == Mode::prefill});
  if (past == 0) return b.add(GroupedCachedAttention{heads});
  const Shape cache{spec[Key::batch] * heads.kv_heads, past, spec[Key::head_size]};
  return b.add(GroupedCachedAttention{heads, b.cache(cache), b.cache(cache)});
}

TensorId feed_forward(Builder& b, const Case& spec, TensorId x, const Layer& layer, std::int64_t index) {
  const TensorId normalised = b.add(RmsNorm{x, layer.feed_forward_norm});
  if (layer.router) {
    return b.add(Experts{normalised, *layer.router, layer.gate_and_up.weight, layer.down.weight, x,
                         spec[Key::active_experts], index});
  }
  return b.dense(b.add(SwiGlu{b.dense(normalised, layer.gate_and_up)}), layer.down, {.residual = x});
}

void build(Builder& b, const Case& spec) {
  const Mode mode = spec.settings().mode;
  const Text text{spec[Key::batch], spec[Key::length], spec[Key::vocab]};
  const Weights table = b.weights({text.vocab, spec[Key::embedding]}, false);
  std::vector<Layer> layers;
  while (std::ssize(layers) < spec[Key::layers]) layers.push_back(make_layer(b, spec));
  const TensorId last_norm = b.norm_scale(spec[Key::embedding]);
  const Weights output =
      spec.is_true(Key::tied) ? table : b.weights({text.vocab, spec[Key::embedding]}, false);

  const std::int64_t first = mode == Mode::decode ? text.length - 1 : 0;
  TensorId x = b.add(Embedding{b.tokens_of(text, first, text.length), table.weight});
  for (std::int64_t index = 0; const Layer& layer : layers) {
    const TensorId qkv = b.dense(b.add(RmsNorm{x, layer.attention_norm}), layer.qkv);
    x = b.dense(attend(b, spec, qkv, layer), layer.output, {.residual = x});
    x = feed_forward(b, spec, x, layer, index++);
  }
  if (mode == Mode::prefill) x = b.add(LastPosition{x});
  const TensorId logits = b.dense(b.add(RmsNorm{x, last_norm}), output);
  b.softmax_loss(logits, b.labels_of(text, text.length - b.shape(x)[1], text.length));
}

std::int64_t default_kv_heads(const Case& spec) { return spec[Key::heads]; }

std::int64_t default_head_size(const Case& spec) {
  return spec[Key::embedding] % spec[Key::heads] == 0 ? spec[Key::embedding] / spec[Key::heads] : 0;
}

bool kv_heads_divide_heads(const Case& spec) { return spec[Key::heads] % spec[Key::kv_heads] == 0; }
bool has_enough_experts(const Case& spec) { return spec[Key::active_experts] <= spec[Key::experts]; }
bool head_size_is_even(const Case& spec) { return spec[Key::head_size] % 2 == 0; }

}  // namespace

Family llama_family() {
  return {.name = "llama",
          .summary = "the decoder of Llama, Mistral, Mixtral and Qwen",
          .hyperparameters = {{Key::layers, "decoder layers"},
                              {Key::embedding, "the model's width"},
                              {Key::heads, "query heads"},
                              {.key = Key::kv_heads,
                               .meaning = "key/value heads, a divisor of heads",
                               .derived = {"heads", default_kv_heads}},
                              {.key = Key::head_size,
                               .meaning = "the width of a head, an even number",
                               .derived = {"embedding / heads", default_head_size}},
                              {Key::feed_forward, "the width of the feed-forward layer, or of one expert"},
                              {Key::length, "tokens in a sequence"},
                              {Key::vocab, "distinct tokens"},
                              {Key::tied, "whether the output's weight is the token table"},
                              {Key::qkv_bias, "whether Q, K and V have a bias"},
                              {Key::qk_norm, "whether each head of Q and K is normalised"},
                              {Key::experts, "experts in a layer, or 0 for a dense layer"},
                              {.key = Key::active_experts,
                               .meaning = "how many of the experts each token goes to",
                               .only_with = Key::experts}},
          .build = build,
          .constraints = {{Key::kv_heads, kv_heads_divide_heads},
                          {Key::head_size, head_size_is_even},
                          {Key::active_experts, has_enough_experts}},
          .decodes = true};
}

}  // namespace dnnsweep
