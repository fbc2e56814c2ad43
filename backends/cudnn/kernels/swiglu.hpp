// SwiGLU. A row of x is the gate and then the values that it multiplies, each as long as a row of y.
#pragma once

#include "backends/cudnn/kernels/result.hpp"
#include "backends/cudnn/kernels/row_share.hpp"

namespace dnnsweep::cudnn {

DNNSWEEP_DEVICE Pack sigmoid_of(const Pack& x) {
  return pack_of([&](int k) { return 1 / (1 + expf(-x[k])); });
}

struct SwiGluForward {
  static constexpr auto name = "swiglu";
  Values x, y;
  float inverse_scale = 1;  // of y, if it has 8 bits
  Grid grid;                // of y

  Index count() const { return grid.packs(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const Segment segment = grid.segment(i), of_gate = segment.from(2 * grid.row_of(i) * grid.columns);
    with_rows(grid.columns, x, {y.data}, [&]<class Access>() {
      const Pack gate = Access::load(x, of_gate), up = Access::load(x, of_gate.moved(grid.columns)),
                 s = sigmoid_of(gate);
      store_result<Access>(y, inverse_scale, segment, pack_of([&](int k) { return gate[k] * s[k] * up[k]; }));
    });
  }
};

struct SwiGluBackward {
  static constexpr auto name = "swiglu_backward";
  Values x, dy, dx;
  bool adds = false;  // to what dx holds
  Grid grid;          // of dy

  Index count() const { return grid.packs(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const Segment segment = grid.segment(i), of_gate = segment.from(2 * grid.row_of(i) * grid.columns),
                  of_up = of_gate.moved(grid.columns);
    const Pack gate = x.load(of_gate), up = x.load(of_up), g = dy.load(segment), s = sigmoid_of(gate);
    Pack dgate = pack_of([&](int k) { return g[k] * up[k] * s[k] * (1 + gate[k] * (1 - s[k])); });
    Pack dup = pack_of([&](int k) { return g[k] * gate[k] * s[k]; });
    if (adds) {
      dgate += dx.load(of_gate);
      dup += dx.load(of_up);
    }
    dx.store(of_gate, dgate);
    dx.store(of_up, dup);
  }
};

DNNSWEEP_KERNEL(SwiGluForward);
DNNSWEEP_KERNEL(SwiGluBackward);

}  // namespace dnnsweep::cudnn
