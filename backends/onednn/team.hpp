// How our own loops run: on all threads, in the widest vectors that oneDNN itself uses here.
#pragma once

#include <functional>

#include "backends/onednn/elements.hpp"
#include "models/graph/settings.hpp"

namespace dnnsweep::onednn {

struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  std::int64_t size() const { return end - begin; }
};

/// One thread of those that run a loop.
struct Member {
  int index = 0;
  int count = 1;

  /// This member's part of so many items, cut at multiples of `grain`.
  Range share(std::int64_t items, std::int64_t grain = 1) const {
    const std::int64_t grains = (items + grain - 1) / grain;
    return {std::min(items, grains * index / count * grain),
            std::min(items, grains * (index + 1) / count * grain)};
  }
  /// Returns once every member has come here.
  void wait() const;

  /// Calls visit(task) on this member's share of so many tasks, and then on those that the next few members
  /// have not begun. So a slow core does not hold up the rest. No result may depend on who takes a task. All
  /// members must call this, and meet before they call it again.
  template <class Visit>
  void take(std::int64_t tasks, const Visit& visit) const {
    constexpr int most_owners = 8;  // each is a cache miss, and a far one has its data on another node
    offer_share();
    for (int turn = 0; turn < std::min(count, most_owners); ++turn) {
      const Member owner{(index + turn) % count, count};
      const Range share = owner.share(tasks);
      for (std::int64_t at = share.begin + owner.claim(); at < share.end; at = share.begin + owner.claim()) {
        visit(at);
      }
    }
  }

  void offer_share() const;
  /// The number of earlier claims on this member's share.
  std::int64_t claim() const;
};

inline constexpr std::int64_t line_floats = 16;  // in a cache line

/// A count of floats or doubles rounded up to whole cache lines, so that two members' arrays share none.
constexpr std::int64_t whole_lines(std::int64_t count) {
  return (count + line_floats - 1) / line_floats * line_floats;
}

int thread_count();
/// How many tasks to cut work into, for Member::take.
int task_count();
/// With fewer, a task is not worth a call of oneDNN.
inline constexpr std::int64_t least_task_multiply_adds = 1 << 21;
/// With more, it costs too much that each task has a copy of the sums.
inline constexpr std::int64_t most_partial_sums = 1 << 18;

/// Runs the loop on every thread, or on this one alone if it touches so few elements that waking the others
/// costs more.
using Loop = std::function<void(Member)>;
void run_loop(std::int64_t elements, const Loop& loop);

/// Calls body(flag) with the flag as a type, as a loop with a test in it may not vectorise.
template <class Body>
void specialised(bool flag, const Body& body) {
  flag ? body(std::true_type()) : body(std::false_type());
}

enum class Vectors { sse, avx2, avx512 };
Vectors widest_vectors();

template <class T, class Body>
[[gnu::flatten, gnu::target("avx512f,avx512bw,avx512dq,avx512vl,avx2,fma")]] void in_avx512(const Body& body,
                                                                                            Member me) {
  body.template operator()<T>(me);
}

template <class T, class Body>
[[gnu::flatten, gnu::target("avx2,fma")]] void in_avx2(const Body& body, Member me) {
  body.template operator()<T>(me);
}

/// Compiles `[]<class T>(Member)` for each instruction set, and picks this processor's.
template <class T, class Body>
Loop vectorised(const Body& body) {
  if (widest_vectors() == Vectors::avx512) return [body](Member me) { in_avx512<T>(body, me); };
  if constexpr (std::is_same_v<T, float>) {  // oneDNN has no 16-bit kernels without AVX2
    if (widest_vectors() == Vectors::sse) return [body](Member me) { body.template operator()<T>(me); };
  }
  return [body](Member me) { in_avx2<T>(body, me); };
}

/// The same, with T the type of a precision's activations.
template <class Body>
Loop vectorised(Precision precision, const Body& body) {
  switch (precision) {
    case Precision::fp32:
    case Precision::tf32:
      return vectorised<float>(body);
    case Precision::bf16:
      return vectorised<Bf16>(body);
    case Precision::fp16:
      return vectorised<Fp16>(body);
  }
  unknown_value(precision);
}

}  // namespace dnnsweep::onednn
