#include <functional>

#include "suite/verify/arithmetic.hpp"
#include "suite/verify/entries.hpp"

namespace dnnsweep::verify {
namespace {

/// A token's K and V side by side, with each head repeated for all the query heads that read it.
Values repeated_heads(const GroupedHeads& op, Index size,
                      const std::function<Row(Index part, Index head)>& read) {
  Values both;
  for (const Index part : {0, 1}) {
    for (Index head = 0; head < op.heads; ++head)
      append(both, read(part, head / (op.heads / op.kv_heads)).first(size));
  }
  return both;
}

Values repeated_heads(const GroupedHeads& op, Index size, Row token) {
  return repeated_heads(op, size, [&](Index part, Index head) {
    return token.subspan((op.heads + part * op.kv_heads + head) * size);
  });
}

struct HeadShape {
  std::int64_t batch, length, heads, kv_heads, size;
};

GroupedHeads grouped(Builder& b, const HeadShape& at, std::int64_t positions, double scale = 1) {
  return {rows(b, {at.batch, positions, (at.heads + 2 * at.kv_heads) * at.size}, scale), at.heads,
          at.kv_heads};
}

}  // namespace

template <>
Values ReferenceOps::compute(const Rotary& op) const {
  const Index count = op.heads + 2 * op.kv_heads, size = out[2] / count;
  Values y;
  for (Index r = 0; r < out[0] * out[1] * count; ++r) {
    const Index head = r % count;
    const auto position = static_cast<double>(op.first_position + r / count % out[1]);
    const Row read = row(values.at(op.input), r, size);
    if (head >= op.heads + op.kv_heads) {
      append(y, read);
      continue;
    }
    const auto scale = head < op.heads ? op.query_scale : op.key_scale;
    Values x = scale ? rms_normalised(read, values.at(*scale), op.epsilon) : Values(read.begin(), read.end());
    for (Index j = 0; j < size / 2; ++j) {
      const double angle =
          position * std::pow(10000, -2 * static_cast<double>(j) / static_cast<double>(size));
      const double a = x[j], b = x[j + size / 2];
      x[j] = a * std::cos(angle) - b * std::sin(angle);
      x[j + size / 2] = b * std::cos(angle) + a * std::sin(angle);
    }
    append(y, x);
  }
  return y;
}

template <>
Values ReferenceOps::compute(const GroupedAttention& op) const {
  Values y;
  std::vector<Values> seen;
  for (Index r = 0; r < out[0] * out[1]; ++r) {
    const Row token = row(values.at(op.input), r, graph[op.input].shape[2]);
    if (r % out[1] == 0) seen.clear();
    seen.push_back(repeated_heads(op, out[2] / op.heads, token));
    append(y, attend(token.first(out[2]), std::vector<Row>(seen.begin(), seen.end()), op.heads));
  }
  return y;
}

template <>
Values ReferenceOps::compute(const GroupedCachedAttention& op) const {
  const Index size = out[2] / op.heads, past = op.keys ? graph[*op.keys].shape[1] : 0;
  Values y;
  for (Index b = 0; b < out[0]; ++b) {
    const Row token = row(values.at(op.input), b, graph[op.input].shape[2]);
    std::vector<Values> seen{repeated_heads(op, size, token)};
    for (Index t = 0; t < past; ++t) {
      seen.push_back(repeated_heads(op, size, [&](Index part, Index head) {
        return row(values.at(part == 0 ? *op.keys : *op.values), (b * op.kv_heads + head) * past + t, size);
      }));
    }
    append(y, attend(token.first(out[2]), std::vector<Row>(seen.begin(), seen.end()), op.heads));
  }
  return y;
}

void add_grouped_heads(Entries& table) {
  table.add("rotary", [](Builder& b) { classify(b, b.add(Rotary{grouped(b, {2, 9, 4, 2, 6}, 9)})); });
  table.add("rotary_with_norms_at_late_positions", [](Builder& b) {
    classify(
        b, b.add(Rotary{grouped(b, {2, 5, 3, 1, 16}, 5), 60, b.norm_scale(16), b.norm_scale(16, 0.5), 0.1}));
  });
  const auto attention = [&](const std::string& suffix, const HeadShape& at) {
    table.add("grouped_attention" + suffix,
              [=](Builder& b) { classify(b, b.add(GroupedAttention{grouped(b, at, at.length)})); });
    table.add("grouped_attention_in_prefill" + suffix, Mode::prefill, [=](Builder& b) {
      classify(b, b.add(LastPosition{b.add(GroupedAttention{grouped(b, at, at.length), true})}));
    });
    table.add("grouped_cached_attention" + suffix, Mode::decode, [=](Builder& b) {
      GroupedCachedAttention op{grouped(b, at, 1)};
      for (auto* part : {&op.keys, &op.values}) {
        if (at.length > 1) *part = b.cache({at.batch * at.kv_heads, at.length - 1, at.size});
      }
      classify(b, b.add(op));
    });
  };
  attention("", {3, 7, 6, 2, 5});
  attention("_of_one_token", {1, 1, 2, 2, 8});
  attention("_large", {2, 70, 4, 1, 16});
}

}  // namespace dnnsweep::verify
