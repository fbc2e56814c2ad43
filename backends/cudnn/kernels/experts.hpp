// Moves rows between the order of tokens and the order of experts, in which each expert that has a token owns
// the same number of rows. Pair p is token p / active with one of its experts.
#pragma once

#include "backends/cudnn/kernels/result.hpp"
#include "backends/cudnn/kernels/row_share.hpp"
#include "backends/cudnn/kernels/softmax.hpp"

namespace dnnsweep::cudnn {

/// Where a pair goes.
struct alignas(8) Route {
  std::int32_t expert = 0;
  std::int32_t row = 0;
};

struct Routing {
  Index tokens = 0;
  Index experts = 0;
  int active = 1;
};

/// Copies each pair's token to its row. Rows without a pair, and any further columns, become zero.
struct GatherTokens {
  static constexpr auto name = "gather_tokens";
  const std::int32_t* pairs = nullptr;  // of each row, or -1
  Values x, y;
  float inverse_scale = 1;  // of y, if it has 8 bits
  Index columns = 0;        // of x
  Grid grid;                // of y
  int active = 1;

  Index count() const { return grid.packs(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const Segment segment = grid.segment(i);
    const std::int32_t pair = pairs[grid.row_of(i)];
    with_rows(columns, x, {y.data}, [&]<class Access>() {
      Pack pack;
      if (pair >= 0 && segment.column < columns)
        pack = Access::load(x, Segment::in_row(pair / active * columns, segment.column, columns));
      store_result<Access>(y, inverse_scale, segment, pack);
    });
  }
};

/// y = addend + the sum of each token's rows. With logits, each row is first multiplied by its share.
struct SumExperts {
  static constexpr auto name = "sum_experts";
  const Route* routes = nullptr;
  const float* logits = nullptr;  // [tokens, experts]
  Routing routing;
  Values rows;
  Index pitch = 0;   // of `rows`, which is a multiple of a pack if `columns` is
  Values addend, y;  // the addend may be absent, or y
  Index columns = 0;

  constexpr Grid grid() const { return {routing.tokens, columns}; }
  Index count() const { return grid().packs(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    with_rows(columns, rows, {addend.data, y.data}, [&]<class Access>() {
      const Segment segment = grid().segment(i);
      Pack total = addend.data ? Access::load(addend, segment) : Pack();
      total += sum_of<Access>(grid().row_of(i), segment);
      Access::store(y, segment, total);
    });
  }

  /// The loads of eight rows and their logits are in flight at once, as decoding waits for their latency.
  template <class Access>
  DNNSWEEP_DEVICE Pack sum_of(Index token, Segment segment) const {
    Softmax softmax;
    Pack sum;
    for (int first = 0; first < routing.active; first += pack_size) {
      const int left = routing.active - first;
      Route chosen[pack_size];
      unrolled<pack_size>([&](int n) {
        if (n < left) chosen[n] = routes[token * routing.active + first + n];
      });
      typename Access::Packed fetched[pack_size] = {};
      Pack scores;
      unrolled<pack_size>([&](int n) {
        scores.values[n] = n < left ? 0 : -INFINITY;
        if (n < left && logits) scores.values[n] = logits[token * routing.experts + chosen[n].expert];
        if (n < left) fetched[n] = Access::fetch(rows, segment.from(chosen[n].row * pitch));
      });

      const float largest_before = softmax.largest;
      softmax.add(scores);
      const float correction = fast_exp(largest_before - softmax.largest);
      const Pack powers = softmax.powers(scores, 1);
      sum = pack_of([&](int k) { return sum[k] * correction; });
      unrolled<pack_size>([&](int n) {
        if (n >= left) return;
        const Pack row = Access::unpack(fetched[n]);
        sum += pack_of([&](int k) { return powers[n] * row[k]; });
      });
    }
    const float factor = logits ? 1 / softmax.sum : 1;
    return pack_of([&](int k) { return sum[k] * factor; });
  }
};

/// A pair's share, and the gradient of the loss with respect to it.
struct ShareGradient {
  float share = 0;
  float gradient = 0;
};

/// Replaces each row that SumExperts read by its gradient, which is zero without a pair.
struct SumExpertsBackward {
  static constexpr auto name = "sum_experts_backward";
  const std::int32_t* pairs = nullptr;
  const Route* routes = nullptr;
  const float* logits = nullptr;
  Routing routing;
  Values dy, rows;
  Grid grid;  // of `rows`
  ShareGradient* shares = nullptr;

  Index count() const { return grid.rows; }
  Index width() const { return grid.columns; }
  template <class ThreadGroup>
  DNNSWEEP_DEVICE void operator()(Index row, const ThreadGroup& group) const {
    const std::int32_t pair = pairs[row];
    const Index start = row * grid.columns, token = pair / routing.active;
    if (pair < 0) return walk_row(group, start, grid.columns, [&](Segment at) { rows.store(at, {}); });

    const auto logit_of = [&](Index each) { return logits[token * routing.experts + routes[each].expert]; };
    Softmax own;
    for (int n = group.rank; n < routing.active; n += group.size) {
      const float logit = logit_of(token * routing.active + n);
      own.add(pack_of([&](int k) { return k == 0 ? logit : -INFINITY; }));
    }
    const Softmax softmax = own.over(group);
    const float share = fast_exp(logit_of(pair) - softmax.largest) / softmax.sum;

    float dot = 0;
    walk_row(group, start, grid.columns, [&](Segment at) {
      const Pack g = dy.load(at.from(token * grid.columns)), value = rows.load(at);
      dot += pack_of([&](int k) { return g[k] * value[k]; }).sum();
      rows.store(at, pack_of([&](int k) { return g[k] * share; }));
    });
    dot = group.sum(dot);
    if (group.rank == 0) shares[pair] = {share, dot};
  }
};

/// The gradient of all the router's logits, which is zero for the experts that a token does not go to.
struct SharesBackward {
  static constexpr auto name = "shares_backward";
  const Route* routes = nullptr;
  const ShareGradient* shares = nullptr;
  Routing routing;
  Values dlogits;

  Index count() const { return routing.tokens * routing.experts; }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const Index token = i / routing.experts, expert = i - token * routing.experts;
    ShareGradient own;
    float mean = 0;
    for (Index pair = token * routing.active; pair < (token + 1) * routing.active; ++pair) {
      const ShareGradient each = shares[pair];
      mean += each.share * each.gradient;
      if (routes[pair].expert == expert) own = each;
    }
    dlogits.store({i}, {{own.share * (own.gradient - mean)}});
  }
};

DNNSWEEP_KERNEL(GatherTokens);
DNNSWEEP_KERNEL(SumExperts);
DNNSWEEP_KERNEL(SumExpertsBackward);
DNNSWEEP_KERNEL(SharesBackward);

}  // namespace dnnsweep::cudnn
