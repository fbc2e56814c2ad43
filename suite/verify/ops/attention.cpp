#include "suite/verify/arithmetic.hpp"
#include "suite/verify/entries.hpp"

namespace dnnsweep::verify {
namespace {

/// The last 2E values of the first `count` positions of a sequence.
std::vector<Row> keys_and_values(const ReferenceOps& ops, TensorId id, Index sequence, Index count) {
  const Shape& shape = ops.graph[id].shape;
  std::vector<Row> rows;
  rows.reserve(count);
  for (Index t = 0; t < count; ++t) {
    rows.push_back(row(ops.values.at(id), sequence * shape[1] + t, shape[2]).last(2 * ops.out[2]));
  }
  return rows;
}

/// One layer of a decoder at its last position, as the `transformer` family builds it.
void decode(Builder& b, std::int64_t batch, std::int64_t length, std::int64_t width, std::int64_t heads) {
  const TensorId table = b.table(13, width);
  const TensorId positions = b.table(length, width);
  const Weights qkv = b.weights({3 * width, width}, true);
  const auto embed = [&](std::int64_t first, std::int64_t count) {
    const Fill columns{.classes = 13, .first = first, .row_gap = length - count};
    return b.add(
        Embedding{b.seeded("tokens", Role::indices, {batch, count}, columns), table, positions, first});
  };
  std::optional<TensorId> past;
  if (length > 1) {
    b.set_prefill(true);
    const TensorId attended = b.add(Attention{b.dense(embed(0, length - 1), qkv), {}, heads, true});
    past = b.dense(attended, qkv);
    b.set_prefill(false);
  }
  classify(b, b.add(CachedAttention{b.dense(embed(length - 1, 1), qkv), past, heads}));
}

}  // namespace

template <>
Values ReferenceOps::compute(const Attention& op) const {
  const TensorId source = op.memory.value_or(op.input);
  Values y;
  for (Index r = 0; r < out[0] * out[1]; ++r) {
    const Row query = row(values.at(op.input), r, graph[op.input].shape[2]).first(out[2]);
    const Index count = op.causal ? r % out[1] + 1 : graph[source].shape[1];
    append(y, attend(query, keys_and_values(*this, source, r / out[1], count), op.heads));
  }
  return y;
}

template <>
Values ReferenceOps::compute(const CachedAttention& op) const {
  Values y;
  for (Index b = 0; b < out[0]; ++b) {
    const Row token = row(values.at(op.input), b, 3 * out[2]);
    std::vector<Row> visible;
    if (op.past) visible = keys_and_values(*this, *op.past, b, graph[*op.past].shape[1]);
    visible.push_back(token.last(2 * out[2]));
    append(y, attend(token.first(out[2]), visible, op.heads));
  }
  return y;
}

void add_attention(Entries& table) {
  const auto self = [&](const char* name, const Shape& out, std::int64_t heads, bool causal) {
    table.add(name, [=](Builder& b) {
      classify(b, b.add(Attention{rows(b, {out[0], out[1], 3 * out[2]}), {}, heads, causal}));
    });
  };
  self("attention", {2, 5, 34}, 2, false);
  self("attention_causal", {3, 7, 15}, 3, true);
  self("attention_of_one_token", {1, 1, 16}, 1, true);
  self("attention_large", {2, 70, 64}, 2, true);
  table.add("attention_to_a_memory", [](Builder& b) {
    const TensorId memory = rows(b, {2, 9, 32});
    const TensorId x = b.add(Attention{rows(b, {2, 5, 16}), memory, 2});
    classify(b, b.add(Attention{b.dense(x, 16), memory, 1}));
  });
  table.add("cached_attention", Mode::decode, [](Builder& b) { decode(b, 3, 6, 15, 3); });
  table.add("cached_attention_without_a_past", Mode::decode, [](Builder& b) { decode(b, 1, 1, 17, 1); });
  table.add("cached_attention_large", Mode::decode, [](Builder& b) { decode(b, 4, 140, 64, 2); });
}

}  // namespace dnnsweep::verify
