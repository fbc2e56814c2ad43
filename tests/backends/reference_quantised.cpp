#include "tests/backends/reference_quantised.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "models/graph/expert_choice.hpp"

namespace dnnsweep::testing {
namespace {

double largest_of(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

double rounded_to_e4m3(double x) {
  return std::abs(x) < 0x1p-6 ? std::nearbyint(x * 512) / 512
                              : std::clamp(rounded_to_bits(x, 4), -448.0, 448.0);
}

void quantise_group(std::span<double> group, Precision precision) {
  const float limit = precision == Precision::int8 ? 63 : precision == Precision::w8a16 ? 127 : 7;
  auto scale = static_cast<float>(largest_of(group)) / limit;
  if (precision != Precision::int8) scale = static_cast<float>(rounded_to_bits(scale, 8));
  if (scale == 0) return;
  for (double& value : group)
    value = double{scale} * std::nearbyint(std::clamp(static_cast<float>(value) / scale, -limit, limit));
}

/// Row `row` of x times `outputs` rows of a weight, from row `first`.
Values matmul_row(const Values& x, std::int64_t row, const Values& weight, std::int64_t first,
                  std::int64_t outputs, std::int64_t inputs) {
  Values y(outputs);
  const auto begin = x.begin() + row * inputs;
  for (std::int64_t i = 0; i < outputs; ++i)
    y[i] = std::inner_product(begin, begin + inputs, weight.begin() + (first + i) * inputs, 0.0);
  return y;
}

/// The SwiGLU's result for each pair of a token and one of its experts.
Values hidden_values(const Graph& graph, const Experts& op, const Values& x, const Values& gate_and_up) {
  const std::int64_t e = graph[op.input].shape.back(), f = op.width(graph.tensors);
  Values hidden;
  for (std::int64_t pair = 0; const std::int64_t expert : choose_experts(graph, op).experts) {
    const Values y = matmul_row(x, pair++ / op.active, gate_and_up, expert * 2 * f, 2 * f, e);
    for (std::int64_t i = 0; i < f; ++i) hidden.push_back(y[i] / (1 + std::exp(-y[i])) * y[f + i]);
  }
  return hidden;
}

}  // namespace

double rounded_to_bits(double x, int bits) {
  int exponent = 0;
  const double fraction = std::frexp(x, &exponent);
  return std::ldexp(std::nearbyint(std::ldexp(fraction, bits)), exponent - bits);
}

Values quantised_weight(Values weight, std::int64_t outputs, Precision precision) {
  if (precision == Precision::fp8) return quantised_input(weight, weight, precision);
  const std::size_t inputs = weight.size() / outputs;
  const std::size_t group = precision == Precision::w4a16 ? 32 : inputs;
  for (std::size_t row = 0; row < weight.size(); row += inputs) {
    for (std::size_t first = 0; first < inputs; first += group)
      quantise_group(std::span(weight).subspan(row + first, std::min(group, inputs - first)), precision);
  }
  return weight;
}

Values quantised_input(Values input, const Values& unquantised, Precision precision) {
  if (precision != Precision::int8 && precision != Precision::fp8) return input;
  const double largest = largest_of(unquantised);
  double scale = 0x1p-100;
  while (largest / scale > (precision == Precision::fp8 ? 448 : 127)) scale *= 2;
  for (double& x : input) {
    x = scale * (precision == Precision::fp8 ? rounded_to_e4m3(x / scale)
                                             : std::nearbyint(std::clamp(x / scale, -128.0, 127.0)));
  }
  return input;
}

Values quantised_experts(const Experts& op, const std::map<TensorId, Values>& values,
                         const Reference& unquantised, Precision precision) {
  const Graph& graph = unquantised.graph();
  const auto weight = [&](TensorId id) {
    return quantised_weight(values.at(id), graph[id].shape[0], precision);
  };
  const Values& x = values.at(op.input);
  const Values hidden = quantised_input(
      hidden_values(graph, op, quantised_input(x, unquantised[op.input], precision), weight(op.gate_and_up)),
      hidden_values(graph, op, unquantised[op.input], unquantised[op.gate_and_up]), precision);
  const Values down = weight(op.down);
  const std::vector<std::int32_t> chosen = choose_experts(graph, op).experts;
  const std::int64_t e = graph[op.input].shape.back();

  Values y = op.residual ? values.at(*op.residual) : Values(x.size());
  for (std::int64_t token = 0; token < graph[op.input].rows(); ++token) {
    const Values logits = matmul_row(x, token, values.at(op.router), 0, op.count(graph.tensors), e);
    const std::int64_t first = token * op.active, end = first + op.active;
    double total = 0;
    for (std::int64_t pair = first; pair < end; ++pair) total += std::exp(logits[chosen[pair]]);
    for (std::int64_t pair = first; pair < end; ++pair) {
      const Values result = matmul_row(hidden, pair, down, chosen[pair] * e, e, op.width(graph.tensors));
      for (std::int64_t i = 0; i < e; ++i)
        y[token * e + i] += std::exp(logits[chosen[pair]]) / total * result[i];
    }
  }
  return y;
}

}  // namespace dnnsweep::testing
