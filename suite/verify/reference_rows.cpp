// The reference's ops on rows, which lie along a tensor's last axis.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>
#include <span>

#include "models/graph/expert_choice.hpp"
#include "suite/verify/reference_ops.hpp"

namespace dnnsweep::verify {
namespace {

using Index = std::int64_t;
using Row = std::span<const double>;

Row row(const Values& values, Index index, Index width) { return Row(values).subspan(index * width, width); }
double dot(Row a, Row b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
void append(Values& values, Row more) { values.insert(values.end(), more.begin(), more.end()); }

/// weight * x + bias.
Values affine(const Values& weight, Row x, Values bias) {
  for (Index o = 0; o < std::ssize(bias); ++o) bias[o] += dot(row(weight, o, std::ssize(x)), x);
  return bias;
}

double log_sum_exp(Row scores) {
  const double largest = std::ranges::max(scores);
  double sum = 0;
  for (const double score : scores) sum += std::exp(score - largest);
  return largest + std::log(sum);
}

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

/// One token's result. Each of `visible` is a position's K and V side by side.
Values attend(Row query, const std::vector<Row>& visible, Index heads) {
  const Index width = std::ssize(query);
  const Index size = width / heads;
  Values result(width);
  Values scores(visible.size());
  for (Index first = 0; first < width; first += size) {
    for (std::size_t t = 0; t < visible.size(); ++t) {
      scores[t] = dot(query.subspan(first, size), visible[t].subspan(first, size)) / std::sqrt(size);
    }
    const double normaliser = log_sum_exp(scores);
    for (std::size_t t = 0; t < visible.size(); ++t) {
      const double share = std::exp(scores[t] - normaliser);
      for (Index j = first; j < first + size; ++j) result[j] += share * visible[t][width + j];
    }
  }
  return result;
}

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

Values rms_normalised(Row x, const Values& scale, double epsilon) {
  const double root = std::sqrt(dot(x, x) / static_cast<double>(x.size()) + epsilon);
  Values y;
  for (std::size_t j = 0; j < x.size(); ++j) y.push_back(x[j] / root * scale[j]);
  return y;
}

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

}  // namespace

Values ReferenceOps::finish(Values y, std::optional<TensorId> residual, Activation activation) const {
  if (residual) std::ranges::transform(y, values.at(*residual), y.begin(), std::plus());
  if (activation == Activation::none) return y;
  const double cap = activation == Activation::relu6 ? 6 : INFINITY;
  for (double& value : y) {
    if (value != 0) margin = std::min({margin, std::abs(value), std::abs(value - cap)});
    value = std::clamp(value, 0.0, cap);
  }
  return y;
}

Values ReferenceOps::compute(const Dense& op) const {
  const Tensor& in = graph[op.input];
  const Values bias = op.bias ? values.at(*op.bias) : Values(out.back());
  Values y;
  for (Index r = 0; r < in.rows(); ++r) {
    append(y, affine(values.at(op.weight), row(values.at(op.input), r, in.shape.back()), bias));
  }
  return finish(y, op.residual, op.activation);
}

Values ReferenceOps::compute(const LayerNorm& op) const {
  const Values& scale = values.at(op.scale);
  const Values& shift = values.at(op.shift);
  const auto width = static_cast<double>(out.back());
  Values y;
  for (Index r = 0; r < graph[op.input].rows(); ++r) {
    const Row x = row(values.at(op.input), r, out.back());
    const double mean = std::accumulate(x.begin(), x.end(), 0.0) / width;
    double variance = 0;
    for (const double value : x) variance += (value - mean) * (value - mean) / width;
    for (std::size_t j = 0; j < x.size(); ++j) {
      y.push_back((x[j] - mean) / std::sqrt(variance + op.epsilon) * scale[j] + shift[j]);
    }
  }
  return y;
}

Values ReferenceOps::compute(const Relu& op) const {
  return finish(values.at(op.input), {}, Activation::relu);
}

Values ReferenceOps::compute(const Gelu& op) const {
  Values y = values.at(op.input);
  for (double& x : y) x *= (1 + std::erf(x / std::numbers::sqrt2)) / 2;
  return y;
}

Values ReferenceOps::compute(const Embedding& op) const {
  Values y;
  for (const double token : values.at(op.tokens))
    append(y, row(values.at(op.table), std::lround(token), out[2]));
  for (Index i = 0; op.positions && i < std::ssize(y); ++i) {
    y[i] += values.at(*op.positions)[op.first_position * out[2] + i % (out[1] * out[2])];
  }
  return y;
}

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

Values ReferenceOps::compute(const RmsNorm& op) const {
  Values y;
  for (Index r = 0; r < graph[op.input].rows(); ++r)
    append(y, rms_normalised(row(values.at(op.input), r, out.back()), values.at(op.scale), op.epsilon));
  return y;
}

Values ReferenceOps::compute(const SwiGlu& op) const {
  Values y;
  for (Index r = 0; r < graph[op.input].rows(); ++r) {
    const Row x = row(values.at(op.input), r, 2 * out.back());
    for (Index j = 0; j < out.back(); ++j) y.push_back(x[j] * sigmoid(x[j]) * x[out.back() + j]);
  }
  return y;
}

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

Values ReferenceOps::compute(const LastPosition& op) const {
  Values y;
  for (Index b = 1; b <= out[0]; ++b)
    append(y, row(values.at(op.input), b * graph[op.input].shape[1] - 1, out[2]));
  return y;
}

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

Values ReferenceOps::compute(const SoftmaxLoss& op) const {
  const Values& labels = values.at(op.target);
  long double sum = 0;  // differences of losses need every digit
  for (Index r = 0; r < std::ssize(labels); ++r) {
    const Row logits = row(values.at(op.input), r, graph[op.input].shape.back());
    sum += log_sum_exp(logits) - logits[std::lround(labels[r])];
  }
  return {op.weight * static_cast<double>(sum)};
}

}  // namespace dnnsweep::verify
