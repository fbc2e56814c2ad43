// The update of all parameters in one launch, and the norm of their gradients.
#pragma once

#include "backends/cudnn/kernels/values.hpp"
#include "backends/lowering/optimizer.hpp"

namespace dnnsweep::cudnn {

/// A contiguous range of parameters, with their gradients and optimizer state.
struct Trained {
  Index first_pack = 0;
  Index size = 0;
  Floats master = {}, velocity = {}, square = {};
  Values gradient = {};
  Values rounded = {};  // the 16-bit copy, if there is one

  constexpr Segment segment(Index pack) const {
    return Segment::in_row(0, (pack - first_pack) * pack_size, size);
  }
};

/// It lives on the device, as a CUDA graph replays the arguments that it captured.
struct Schedule {
  double step = 0;
  UpdateRates rates;
};

struct AdvanceRates {
  static constexpr auto name = "advance_rates";
  Schedule* schedule = nullptr;
  Optimizer optimizer = Optimizer::sgd;
  double learning_rate = 0;

  Index count() const { return 1; }
  DNNSWEEP_DEVICE void operator()(Index /*i*/) const {
    schedule->rates = update_rates(optimizer, learning_rate, ++schedule->step);
  }
};

struct Update {
  static constexpr auto name = "update";
  Table<Trained> table;
  Index packs = 0;
  float unscale = 1;
  Optimizer optimizer = Optimizer::sgd;
  const Schedule* schedule = nullptr;

  Index count() const { return packs; }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const Trained run = table.owner_of(i);
    const Segment segment = run.segment(i);
    const UpdateRates rates = schedule->rates;
    const Pack before = run.master.load(segment), gradient = run.gradient.load(segment);
    Pack velocity = run.velocity.data ? run.velocity.load(segment) : Pack{};
    Pack square = run.square.data ? run.square.load(segment) : Pack{};
    const Pack after = pack_of([&](int k) {
      const float w = before[k], g = gradient[k] * unscale;
      float *v = velocity.values, *s = square.values;
      if (optimizer == Optimizer::rmsprop) return updated<Optimizer::rmsprop>(w, g, v, s, k, rates);
      if (optimizer == Optimizer::momentum) return updated<Optimizer::momentum>(w, g, v, s, k, rates);
      if (optimizer == Optimizer::adam) return updated<Optimizer::adam>(w, g, v, s, k, rates);
      return updated<Optimizer::sgd>(w, g, v, s, k, rates);
    });
    run.master.store(segment, after);
    if (run.velocity.data) run.velocity.store(segment, velocity);
    if (run.square.data) run.square.store(segment, square);
    if (run.rounded.data) run.rounded.store(segment, after);
  }
};

/// Leaves one sum of squared gradients for each chunk of packs. The host adds those in double precision.
struct SumSquares {
  static constexpr auto name = "sum_squares";
  static constexpr Index chunk = 2048;
  Table<Trained> table;
  Index packs = 0;
  float unscale = 1;
  float* sums = nullptr;

  Index count() const { return divide_up(packs, chunk); }
  Index width() const { return chunk * pack_size; }
  template <class ThreadGroup>
  DNNSWEEP_DEVICE void operator()(Index i, const ThreadGroup& group) const {
    float own = 0;
    for (Index pack = i * chunk + group.rank; pack < lesser((i + 1) * chunk, packs); pack += group.size) {
      const Trained run = table.owner_of(pack);
      const Pack g = run.gradient.load(run.segment(pack));
      own += pack_of([&](int k) { return (g[k] * unscale) * (g[k] * unscale); }).sum();
    }
    const float sum = group.sum(own);
    if (group.rank == 0) sums[i] = sum;
  }
};

DNNSWEEP_KERNEL(AdvanceRates);
DNNSWEEP_KERNEL(Update);
DNNSWEEP_KERNEL(SumSquares);

}  // namespace dnnsweep::cudnn
