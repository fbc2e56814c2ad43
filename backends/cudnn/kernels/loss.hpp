// The losses. Each thread group leaves one term of the sum and, in training, writes its part of the gradient.
#pragma once

#include "backends/cudnn/kernels/row_share.hpp"
#include "backends/cudnn/kernels/softmax.hpp"
#include "models/graph/ops.hpp"

namespace dnnsweep::cudnn {

/// Holding 57,344 logits of 16 bits takes all of a multiprocessor's registers. That suits only aligned rows
/// that are so long that the cache cannot hold all those in flight. Other rows need more threads.
inline constexpr int long_row_loads = 14, short_row_loads = 2;
constexpr bool is_long_row(Index columns) { return columns > 16384 && columns % pack_size == 0; }

/// A thread group takes a row, and each thread holds its first `loads` times 16 bytes in registers. Only the
/// rest is read again for the gradient, which may overwrite the logits.
template <int loads>
struct CrossEntropy {
  static constexpr auto name = "cross_entropy";
  Values logits;
  const std::int32_t* labels = nullptr;
  float* terms = nullptr;
  Values gradient;
  float gradient_scale = 1;
  Grid grid;

  Index count() const { return grid.rows; }
  Index width() const { return grid.columns; }
  template <class ThreadGroup>
  DNNSWEEP_DEVICE void operator()(Index row, const ThreadGroup& group) const {
    const Index start = row * grid.columns;
    int label = 0;
    bool has_label = false;
    float of_label = 0;
    Softmax softmax;
    with_rows(grid.columns, logits, {gradient.data}, [&]<class Access>() {
      constexpr int held = Access::packs_of(loads), at_once = Access::packs_of(greater(loads / 2, 2));
      const auto share = RowShare<Access>::of(group, grid.columns);
      const HeldRow<Access, held> first(share, logits, start);
      label = labels[row];  // only now, so that the row's loads do not wait for it
      // Only the thread that has the label's pack touches that logit, so no other can overwrite it first.
      has_label = label / pack_size % group.size == group.rank;
      if (has_label) of_label = logits[start + label];
      const auto walk_held = [&](auto visit) {
        share.template walk_first<held>([&](int n, Segment at) { visit(at, first(n, at)); });
      };
      const auto walk_rest = [&](auto visit) {
        for (auto rest = share.after(held); rest.first < grid.columns; rest = rest.after(at_once)) {
          const HeldRow<Access, at_once> x(rest, logits, start);
          rest.template walk_first<at_once>([&](int n, Segment at) { visit(at, x(n, at)); });
        }
      };

      const auto add = [&](Segment at, const Pack& x) {
        softmax.add(pack_of([&](int k) { return k < at.size ? x[k] : -INFINITY; }));
      };
      walk_held(add);
      walk_rest(add);
      softmax = softmax.over(group);
      if (!gradient.data) return;
      const float factor = gradient_scale / softmax.sum;
      const auto write = [&](Segment at, const Pack& x) {
        Access::store(gradient, at.from(start), softmax.powers(x, factor));
      };
      walk_rest(write);  // first, while it is still in the cache
      walk_held(write);
    });
    if (!has_label) return;
    terms[row] = softmax.largest - of_label + logf(softmax.sum);
    const float slope = (fast_exp(of_label - softmax.largest) / softmax.sum - 1) * gradient_scale;
    if (gradient.data) gradient.store({start + label}, {{slope}});
  }
};

/// A loss with a term for every element gives each thread group this many of them.
inline constexpr Index loss_chunk = 8192;

struct Term {
  float value = 0;
  float slope = 0;
};

/// Applies `loss.term(x, its index)` to one chunk of `loss.x`.
template <class Loss, class ThreadGroup>
DNNSWEEP_DEVICE void sum_chunk(const Loss& loss, Index chunk, const ThreadGroup& group) {
  const Index start = chunk * loss_chunk;
  float own = 0;
  walk_row(group, start, lesser(loss_chunk, loss.size - start), [&](Segment segment) {
    const Pack x = loss.x.load(segment);
    const Pack slopes = pack_of([&](int k) {
      const Term term = k < segment.size ? loss.term(x[k], segment.at + k) : Term{};
      own += term.value;
      return term.slope * loss.gradient_scale;
    });
    if (loss.gradient.data) loss.gradient.store(segment, slopes);
  });
  const float sum = group.sum(own);
  if (group.rank == 0) loss.terms[chunk] = sum;
}

/// With channels last, the classes of one anchor lie together, and the anchors are in the order of the
/// labels.
struct FocalTerms {
  static constexpr auto name = "focal_loss";
  Values x;
  const std::int32_t* labels = nullptr;
  float* terms = nullptr;
  Values gradient;
  float gradient_scale = 1;
  Index size = 0;
  Index classes = 1;

  Index count() const { return divide_up(size, loss_chunk); }
  Index width() const { return loss_chunk; }
  template <class ThreadGroup>
  DNNSWEEP_DEVICE void operator()(Index chunk, const ThreadGroup& group) const {
    sum_chunk(*this, chunk, group);
  }
  DNNSWEEP_DEVICE Term term(float logit, Index at) const {
    const bool positive = labels[at / classes] == at % classes;
    const float z = positive ? logit : -logit, tail = expf(-fabsf(z));
    const float wrong = (z < 0 ? 1 : tail) / (1 + tail);  // the probability of the other answer
    const float entropy = log1pf(tail) + (z < 0 ? -z : 0);
    const float focus = (positive ? FocalLoss::alpha : 1 - FocalLoss::alpha) * wrong * wrong;
    const float fall = focus * (2 * (1 - wrong) * entropy + wrong);
    return {focus * entropy, positive ? -fall : fall};
  }
};

struct HuberTerms {
  static constexpr auto name = "huber_loss";
  Values x, target;
  float* terms = nullptr;
  Values gradient;
  float gradient_scale = 1;
  Index size = 0;

  Index count() const { return divide_up(size, loss_chunk); }
  Index width() const { return loss_chunk; }
  template <class ThreadGroup>
  DNNSWEEP_DEVICE void operator()(Index chunk, const ThreadGroup& group) const {
    sum_chunk(*this, chunk, group);
  }
  DNNSWEEP_DEVICE Term term(float value, Index at) const {
    constexpr float delta = HuberLoss::delta;
    const float d = value - target[at];
    return fabsf(d) > delta ? Term{delta * (fabsf(d) - delta / 2), copysignf(delta, d)} : Term{d * d / 2, d};
  }
};

struct SumTerms {
  static constexpr auto name = "sum_terms";
  Floats terms;
  Index size = 0;
  float weight = 1;
  float* loss = nullptr;

  Index count() const { return 1; }
  Index width() const { return size; }
  template <class ThreadGroup>
  DNNSWEEP_DEVICE void operator()(Index /*i*/, const ThreadGroup& group) const {
    float own = 0;
    walk_row(group, 0, size, [&](Segment segment) { own += terms.load(segment).sum(); });
    const float sum = group.sum(own);
    if (group.rank == 0) *loss = sum * weight;
  }
};

DNNSWEEP_KERNEL(CrossEntropy<long_row_loads>);
DNNSWEEP_KERNEL(CrossEntropy<short_row_loads>);
DNNSWEEP_KERNEL(FocalTerms);
DNNSWEEP_KERNEL(HuberTerms);
DNNSWEEP_KERNEL(SumTerms);

}  // namespace dnnsweep::cudnn
