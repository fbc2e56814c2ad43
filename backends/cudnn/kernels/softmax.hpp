// The softmax of a row, for attention and for the loss.
#pragma once

#include <cfloat>

#include "backends/cudnn/kernels/values.hpp"

namespace dnnsweep::cudnn {

struct Softmax {
  float largest = -FLT_MAX;
  float sum = 0;  // of exp(x - largest)

  /// Reads the row once.
  template <class ThreadGroup, class Row>
  DNNSWEEP_DEVICE static Softmax of(const ThreadGroup& group, const Row& values, Index start, Index columns) {
    Softmax own;
    walk_row(group, start, columns, [&](Segment segment) {
      const Pack x = values.load(segment, -INFINITY);
      float top = own.largest;
      for (const float value : x.values) top = fmaxf(top, value);
      own = {top, own.sum * expf(own.largest - top) + pack_of([&](int k) { return expf(x[k] - top); }).sum()};
    });
    const float top = group.max(own.largest);
    return {top, group.sum(own.sum * expf(own.largest - top))};
  }

  DNNSWEEP_DEVICE Pack probabilities(const Pack& x) const {
    const float inverse = 1 / sum;
    return pack_of([&](int k) { return expf(x[k] - largest) * inverse; });
  }
};

}  // namespace dnnsweep::cudnn
