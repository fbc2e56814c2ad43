#include "suite/verify/arithmetic.hpp"
#include "suite/verify/entries.hpp"

namespace dnnsweep::verify {

template <>
Values ReferenceOps::compute(const Concat& op) const {
  return tabulate(out, [&](Index n, Index c, Index y, Index x) {
    auto part = op.inputs.begin();
    for (; c >= graph[*part].shape[1]; ++part) c -= graph[*part].shape[1];
    return image_of(*this, *part).at(n, c, y, x);
  });
}

template <>
Values ReferenceOps::compute(const Upsample& op) const {
  const Image in = image_of(*this, op.input);
  return tabulate(out, [&](Index n, Index c, Index y, Index x) { return in.at(n, c, y / 2, x / 2); });
}

template <>
Values ReferenceOps::compute(const LastPosition& op) const {
  Values y;
  for (Index b = 1; b <= out[0]; ++b)
    append(y, row(values.at(op.input), b * graph[op.input].shape[1] - 1, out[2]));
  return y;
}

void add_copies(Entries& table) {
  table.add("concat", [](Builder& b) {
    const TensorId x = image(b, {2, 5, 6, 5});
    const TensorId joined = b.add(Concat{{b.conv(x, {1, 1, 17}, then_relu), x, b.conv(x, {3, 1, 40})}});
    regress(b, b.conv(b.add(Relu{{joined}}), {1, 1, 8}));
  });
  table.add("upsample", [](Builder& b) {
    const TensorId fine = image(b, {2, 5, 10, 10});
    const TensorId middle = b.conv(fine, {3, 2, 17});
    const TensorId coarse = b.conv(middle, {3, 2, 17});
    const TensorId merged = b.conv(middle, {1, 1, 17}, {.residual = b.add(Upsample{coarse, 5})});
    regress(b, b.add(Upsample{merged, 10}));
  });
}

}  // namespace dnnsweep::verify
