// The arithmetic that the references of several ops share.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "suite/verify/reference_ops.hpp"

namespace dnnsweep::verify {

using Index = std::int64_t;
/// Values that are consecutive along a tensor's last axis.
using Row = std::span<const double>;

inline Row row(const Values& values, Index index, Index width) {
  return Row(values).subspan(index * width, width);
}
inline double dot(Row a, Row b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }
inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
inline void append(Values& values, Row more) { values.insert(values.end(), more.begin(), more.end()); }

inline double total(const Values& terms) {
  long double sum = 0;  // differences of losses need every digit
  for (const double term : terms) sum += term;
  return static_cast<double>(sum);
}

/// weight * x + bias.
inline Values affine(const Values& weight, Row x, Values bias) {
  for (Index o = 0; o < std::ssize(bias); ++o) bias[o] += dot(row(weight, o, std::ssize(x)), x);
  return bias;
}

inline double log_sum_exp(Row scores) {
  const double largest = std::ranges::max(scores);
  double sum = 0;
  for (const double score : scores) sum += std::exp(score - largest);
  return largest + std::log(sum);
}

inline Values rms_normalised(Row x, const Values& scale, double epsilon) {
  const double root = std::sqrt(dot(x, x) / static_cast<double>(x.size()) + epsilon);
  Values y;
  for (std::size_t j = 0; j < x.size(); ++j) y.push_back(x[j] / root * scale[j]);
  return y;
}

/// One token's result. Each of `visible` is a position's K and V side by side.
inline Values attend(Row query, const std::vector<Row>& visible, Index heads) {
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

/// [N, C, H, W].
struct Image {
  const Values& values;
  const Shape& shape;

  bool holds(Index y, Index x) const { return y >= 0 && y < shape[2] && x >= 0 && x < shape[3]; }
  double at(Index n, Index c, Index y, Index x) const {
    return values[((n * shape[1] + c) * shape[2] + y) * shape[3] + x];
  }
};

inline Image image_of(const ReferenceOps& ops, TensorId id) {
  return {ops.values.at(id), ops.graph[id].shape};
}

/// Returns element(n, c, y, x) for each place of the shape.
Values tabulate(const Shape& shape, auto element) {
  Values result;
  result.reserve(element_count(shape));
  for (Index n = 0; n < shape[0]; ++n) {
    for (Index c = 0; c < shape[1]; ++c) {
      for (Index y = 0; y < shape[2]; ++y) {
        for (Index x = 0; x < shape[3]; ++x) result.push_back(element(n, c, y, x));
      }
    }
  }
  return result;
}

}  // namespace dnnsweep::verify
