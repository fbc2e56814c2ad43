// The reference's ops on images, which are [N, C, H, W].
#include <algorithm>
#include <cmath>

#include "suite/verify/reference_ops.hpp"

namespace dnnsweep::verify {
namespace {

using Index = std::int64_t;

struct Image {
  const Values& values;
  const Shape& shape;

  bool holds(Index y, Index x) const { return y >= 0 && y < shape[2] && x >= 0 && x < shape[3]; }
  double at(Index n, Index c, Index y, Index x) const {
    return values[((n * shape[1] + c) * shape[2] + y) * shape[3] + x];
  }
};

Image image_of(const ReferenceOps& ops, TensorId id) { return {ops.values.at(id), ops.graph[id].shape}; }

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

double total(const Values& terms) {
  long double sum = 0;  // differences of losses need every digit
  for (const double term : terms) sum += term;
  return static_cast<double>(sum);
}

}  // namespace

Values ReferenceOps::compute(const Conv& op) const {
  const Image in = image_of(*this, op.input);
  const Image filter = image_of(*this, op.weight);
  const Values y = tabulate(out, [&](Index n, Index k, Index row, Index column) {
    const Index first_channel = k / (out[1] / op.groups) * filter.shape[1];
    double sum = op.bias ? values.at(*op.bias)[k] : 0;
    for (Index r = 0; r < filter.shape[2]; ++r) {
      for (Index s = 0; s < filter.shape[3]; ++s) {
        const Index in_y = row * op.stride - op.padding + r;
        const Index in_x = column * op.stride - op.padding + s;
        if (!in.holds(in_y, in_x)) continue;
        for (Index c = 0; c < filter.shape[1]; ++c) {
          sum += in.at(n, first_channel + c, in_y, in_x) * filter.at(k, c, r, s);
        }
      }
    }
    return sum;
  });
  return finish(y, op.residual, op.activation);
}

Values ReferenceOps::compute(const BatchNorm& op) const {
  const Values joined = compute(Concat{op.inputs});
  const Image in{joined, out};
  Values mean(out[1], 0);
  Values variance(out[1], 1);
  for (Index c = 0; c < out[1] && graph.settings.training(); ++c) {
    Values channel = tabulate({out[0], 1, out[2], out[3]},
                              [&](Index n, Index, Index y, Index x) { return in.at(n, c, y, x); });
    const auto count = static_cast<double>(channel.size());
    mean[c] = total(channel) / count;
    for (double& value : channel) value = (value - mean[c]) * (value - mean[c]);
    variance[c] = total(channel) / count;
  }
  const Values& scale = values.at(op.scale);
  const Values& shift = values.at(op.shift);
  const Values normalised = tabulate(out, [&](Index n, Index c, Index y, Index x) {
    return (in.at(n, c, y, x) - mean[c]) / std::sqrt(variance[c] + op.epsilon) * scale[c] + shift[c];
  });
  return finish(normalised, op.residual, op.activation);
}

Values ReferenceOps::compute(const Pool& op) const {
  const Image in = image_of(*this, op.input);
  return tabulate(out, [&](Index n, Index c, Index row, Index column) {
    const Index top = row * op.stride - op.padding;
    const Index left = column * op.stride - op.padding;
    Values window;
    for (Index y = top; y < top + op.window; ++y) {
      for (Index x = left; x < left + op.window; ++x) {
        if (in.holds(y, x)) window.push_back(in.at(n, c, y, x));
      }
    }
    if (op.kind == Pooling::average) return total(window) / static_cast<double>(window.size());
    std::ranges::sort(window, std::greater());
    // A tie among a ReLU's zeros passes no gradient either way.
    if (window.size() > 1 && window[0] != 0) margin = std::min(margin, window[0] - window[1]);
    return window[0];
  });
}

Values ReferenceOps::compute(const GlobalPool& op) const {
  const Values& in = values.at(op.input);
  Values means(element_count(out));
  const std::size_t pixels = in.size() / means.size();
  for (std::size_t i = 0; i < in.size(); ++i) means[i / pixels] += in[i];
  for (double& mean : means) mean /= static_cast<double>(pixels);
  return means;
}

Values ReferenceOps::compute(const Concat& op) const {
  return tabulate(out, [&](Index n, Index c, Index y, Index x) {
    auto part = op.inputs.begin();
    for (; c >= graph[*part].shape[1]; ++part) c -= graph[*part].shape[1];
    return image_of(*this, *part).at(n, c, y, x);
  });
}

Values ReferenceOps::compute(const Upsample& op) const {
  const Image in = image_of(*this, op.input);
  return tabulate(out, [&](Index n, Index c, Index y, Index x) { return in.at(n, c, y / 2, x / 2); });
}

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

}  // namespace dnnsweep::verify
