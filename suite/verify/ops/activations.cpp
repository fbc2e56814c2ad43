#include <cmath>
#include <numbers>

#include "suite/verify/arithmetic.hpp"
#include "suite/verify/entries.hpp"

namespace dnnsweep::verify {

template <>
Values ReferenceOps::compute(const Relu& op) const {
  return finish(values.at(op.input), {}, Activation::relu);
}

template <>
Values ReferenceOps::compute(const Gelu& op) const {
  Values y = values.at(op.input);
  for (double& x : y) x *= (1 + std::erf(x / std::numbers::sqrt2)) / 2;
  return y;
}

template <>
Values ReferenceOps::compute(const SwiGlu& op) const {
  Values y;
  for (Index r = 0; r < graph[op.input].rows(); ++r) {
    const Row x = row(values.at(op.input), r, 2 * out.back());
    for (Index j = 0; j < out.back(); ++j) y.push_back(x[j] * sigmoid(x[j]) * x[out.back() + j]);
  }
  return y;
}

void add_activations(Entries& table) {
  table.add("relu_and_gelu", [](Builder& b) {
    const TensorId x = rows(b, {5, 17}, 2);
    classify(b, b.dense(b.add(Relu{{x}}), 17, {.residual = b.add(Gelu{{x}})}));
  });
  table.add("swiglu", [](Builder& b) {
    classify(b, b.add(SwiGlu{b.dense(b.add(SwiGlu{rows(b, {2, 5, 34}, 3)}), 80)}));
  });
}

}  // namespace dnnsweep::verify
