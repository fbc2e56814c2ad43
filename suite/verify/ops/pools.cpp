#include <algorithm>
#include <functional>

#include "suite/verify/arithmetic.hpp"
#include "suite/verify/entries.hpp"

namespace dnnsweep::verify {

template <>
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

template <>
Values ReferenceOps::compute(const GlobalPool& op) const {
  const Values& in = values.at(op.input);
  Values means(element_count(out));
  const std::size_t pixels = in.size() / means.size();
  for (std::size_t i = 0; i < in.size(); ++i) means[i / pixels] += in[i];
  for (double& mean : means) mean /= static_cast<double>(pixels);
  return means;
}

void add_pools(Entries& table) {
  const auto pool = [&](const char* name, const Shape& shape, Pool op) {
    table.add(name, [=](Builder& b) mutable {
      op.input = image(b, shape);
      regress(b, b.add(op));
    });
  };
  pool("max_pool_padded", {2, 17, 8, 7}, {.window = 3, .stride = 2, .padding = 1});
  pool("max_pool_rounding_up", {1, 5, 8, 9}, {.window = 3, .stride = 2, .round_up = true});
  pool("max_pool_large", {4, 40, 15, 15}, {.window = 3, .stride = 2, .padding = 1});
  pool("max_pool_of_a_wide_window", {2, 9, 19, 18}, {.window = 17, .stride = 2});
  table.add("max_pools_with_overlaps_and_with_gaps", [](Builder& b) {
    const TensorId x = image(b, {2, 8, 7, 9});
    regress(b, b.add(Pool{.input = x, .window = 5, .stride = 1, .padding = 2}));
    regress(b, b.add(Pool{.input = x, .window = 2, .stride = 3}));
  });
  pool("average_pool", {2, 17, 7, 6}, {.kind = Pooling::average, .window = 2, .stride = 2});
  table.add("stem", [](Builder& b) {
    const TensorId x = b.batch_norm(b.conv(b.input({2, 3, 18, 18}), {7, 2, 16}), then_relu);
    regress(b, b.add(Pool{.input = x, .window = 3, .stride = 2, .padding = 1}));
  });
  table.add("global_pool", [](Builder& b) { classify(b, b.add(GlobalPool{image(b, {3, 17, 3, 2})})); });
  table.add("global_pool_as_logits", [](Builder& b) {
    b.softmax_loss(b.add(GlobalPool{b.conv(image(b, {6, 5, 13, 13}), {1, 1, 40}, then_relu)}));
  });
}

}  // namespace dnnsweep::verify
