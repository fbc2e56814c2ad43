#include "suite/verify/arithmetic.hpp"
#include "suite/verify/entries.hpp"

namespace dnnsweep::verify {

template <>
Values ReferenceOps::compute(const Dense& op) const {
  const Tensor& in = graph[op.input];
  const Values bias = op.bias ? values.at(*op.bias) : Values(out.back());
  Values y;
  for (Index r = 0; r < in.rows(); ++r) {
    append(y, affine(values.at(op.weight), row(values.at(op.input), r, in.shape.back()), bias));
  }
  return finish(y, op.residual, op.activation);
}

void add_dense(Entries& table) {
  table.add("dense", [](Builder& b) {
    b.softmax_loss(b.dense(b.dense(b.dense(b.input({9, 5}), 40, then_relu), 17), 5));
  });
  table.add("dense_one_row_two_classes", [](Builder& b) { b.softmax_loss(b.dense(rows(b, {1, 17}), 2)); });
  table.add("dense_large",
            [](Builder& b) { b.softmax_loss(b.dense(b.dense(b.input({130, 200}), 264, then_relu), 72)); });
  table.add("dense_residuals", [](Builder& b) {
    const TensorId x = rows(b, {3, 5, 17});
    const TensorId y = b.dense(x, 17, {.residual = x});
    classify(b, b.dense(b.dense(y, 40), b.weights({17, 40}, false), {x, relu}));
  });
  table.add("dense_relu6", [](Builder& b) {
    const Weights large{b.parameter("weight", {40, 17}, 3), b.parameter("bias", {40}, 1)};
    const TensorId capped = b.dense(rows(b, {9, 17}), large, {.activation = relu6});
    b.softmax_loss(b.dense(capped, Weights{b.parameter("weight", {5, 40}, 0.05), {}}));
  });
  table.add("dense_shared", [](Builder& b) {
    const Weights shared = b.weights({16, 16}, true);
    classify(b, b.dense(b.dense(rows(b, {8, 16}, 0.5), shared), shared));
  });
}

}  // namespace dnnsweep::verify
