#include <cmath>

#include "suite/verify/arithmetic.hpp"
#include "suite/verify/entries.hpp"

namespace dnnsweep::verify {

template <>
Values ReferenceOps::compute(const SoftmaxLoss& op) const {
  const Values& labels = values.at(op.target);
  long double sum = 0;  // differences of losses need every digit
  for (Index r = 0; r < std::ssize(labels); ++r) {
    const Row logits = row(values.at(op.input), r, graph[op.input].shape.back());
    sum += log_sum_exp(logits) - logits[std::lround(labels[r])];
  }
  return {op.weight * static_cast<double>(sum)};
}

template <>
Values ReferenceOps::compute(const FocalLoss& op) const {
  const Image logits = image_of(*this, op.input);
  const Image labels = image_of(*this, op.target);  // [N, H, W, anchors]
  const Index classes = logits.shape[1] / labels.shape[3];
  const Values terms = tabulate(logits.shape, [&](Index n, Index c, Index y, Index x) {
    const bool positive = static_cast<Index>(labels.at(n, y, x, c / classes)) == c % classes;
    const double p = 1 / (1 + std::exp(-logits.at(n, c, y, x)));
    return positive ? -0.25 * (1 - p) * (1 - p) * std::log(p) : -0.75 * p * p * std::log(1 - p);
  });
  return {op.weight * total(terms)};
}

template <>
Values ReferenceOps::compute(const HuberLoss& op) const {
  constexpr double delta = 0.1;
  Values terms = values.at(op.input);
  const Values& target = values.at(op.target);
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const double d = std::abs(terms[i] - target[i]);
    terms[i] = d <= delta ? d * d / 2 : delta * (d - delta / 2);
  }
  return {op.weight * total(terms)};
}

void add_losses(Entries& table) {
  table.add("softmax_wide", [](Builder& b) { b.softmax_loss(rows(b, {3, 13, 1501})); });
  // A GPU's thread group holds the first 57,344 logits of a row in registers.
  table.add("softmax_of_long_rows_large", [](Builder& b) { b.softmax_loss(rows(b, {2, 57'400})); });
  table.add("softmax_of_logits_that_overflow_exp", [](Builder& b) {
    b.softmax_loss(b.dense(b.input({4, 7}), Weights{b.parameter("weight", {5, 7}, 300), {}}));
  });
  const auto focal = [&](const char* name, const Shape& logits, std::int64_t anchors) {
    table.add(name, [=](Builder& b) {
      const std::int64_t classes = logits[1] / anchors;
      const TensorId labels = b.labels({logits[0], logits[2], logits[3], anchors}, 2 * classes);
      const double weight = 4 / static_cast<double>(element_count(logits));
      b.add(FocalLoss{{image(b, logits, 3), labels, weight}});
    });
  };
  focal("focal_loss", {2, 15, 3, 4}, 3);
  focal("focal_loss_large", {3, 102, 11, 11}, 6);
  // No size is a multiple of 16, so each loss starts at another number of the checksum.
  table.add("losses_of_three_kinds_large", [](Builder& b) {
    const TensorId x = image(b, {3, 5, 7, 6});
    b.add(FocalLoss{{b.conv(x, {1, 1, 15}), b.labels({3, 7, 6, 3}, 10), 0.002}});
    regress(b, b.conv(x, {1, 1, 263}));
    classify(b, b.add(GlobalPool{x}));
  });
  table.back().seed = 7;
}

}  // namespace dnnsweep::verify
