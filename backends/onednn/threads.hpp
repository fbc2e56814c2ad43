// Runs our own loops on all threads, with the widest vector instructions that oneDNN itself uses here.
#pragma once

#include <functional>
#include <optional>

#include "backends/onednn/elements.hpp"
#include "models/graph/settings.hpp"

namespace dnnsweep::onednn {

struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  std::int64_t size() const { return end - begin; }
};

constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// One of the threads that run a loop.
struct Thread {
  int index = 0;
  int count = 1;

  /// This thread's share of `items`, split at multiples of `grain`.
  Range share(std::int64_t items, std::int64_t grain = 1) const {
    const std::int64_t grains = (items + grain - 1) / grain;
    return {std::min(items, grains * index / count * grain),
            std::min(items, grains * (index + 1) / count * grain)};
  }
  /// This thread's row and column when the threads form a grid of at most `most_rows` rows. The few threads
  /// that do not fill a column are left out.
  std::optional<std::pair<Thread, Thread>> in_grid(std::int64_t most_rows) const {
    const int rows = grid_rows(most_rows);
    const int columns = count / rows;
    if (index >= rows * columns) return {};
    return std::pair(Thread{index / columns, rows}, Thread{index % columns, columns});
  }
  int grid_rows(std::int64_t most_rows) const {
    const std::int64_t limit = std::clamp<std::int64_t>(most_rows, 1, count);
    return static_cast<int>(count / ((count + limit - 1) / limit));
  }

  /// Returns once every thread has reached this call.
  void barrier() const;

  /// Work stealing: calls visit(task) on this thread's share of the tasks, and then on those that the next
  /// few threads have not begun. So a slow core does not delay the rest. No result may depend on which thread
  /// runs a task. All threads must call this, and reach a barrier before they call it again.
  template <class Visit>
  void for_each_task(std::int64_t tasks, const Visit& visit) const {
    constexpr int most_owners = 8;  // each costs a cache miss, and a distant one may be on another NUMA node
    reset_claims();
    for (int offset = 0; offset < std::min(count, most_owners); ++offset) {
      const Thread owner{(index + offset) % count, count};
      const Range share = owner.share(tasks);
      for (std::int64_t at = share.begin + owner.claim(); at < share.end; at = share.begin + owner.claim()) {
        visit(at);
      }
    }
  }

  void reset_claims() const;
  /// Claims the next task of this thread's share, and returns its index in the share.
  std::int64_t claim() const;
};

inline constexpr std::int64_t line_floats = 16;  // in a cache line

/// A count of floats or doubles rounded up to whole cache lines, so that two threads' arrays share none.
constexpr std::int64_t round_up_to_lines(std::int64_t count) {
  return (count + line_floats - 1) / line_floats * line_floats;
}

/// All of the worker's threads, or fewer under a ThreadLimit.
int thread_count();
/// How many tasks to split work into, for Thread::for_each_task.
inline int task_count(int threads = thread_count()) { return threads == 1 ? 1 : 4 * threads; }
/// A smaller task is not worth the overhead of a oneDNN call.
inline constexpr std::int64_t least_task_multiply_adds = 1 << 21;
/// The partial sums of all tasks together hold at most this many values, however many threads there are.
inline constexpr std::int64_t most_partial_sums = 1 << 21;

/// The threads that are worth waking for this much work: each gets several microseconds of it. Less
/// would not repay moving the data between the cores' caches.
int threads_for(std::int64_t elements, std::int64_t multiply_adds = 0);

/// While this guard exists, our loops and oneDNN's primitives are planned for, and run on, this many threads.
class ThreadLimit {
 public:
  explicit ThreadLimit(int threads);
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;
  ~ThreadLimit();

 private:
  int before_;
};

/// Runs the loop on threads_for(elements) threads.
using Loop = std::function<void(Thread)>;
void run_loop(std::int64_t elements, const Loop& loop);

/// Calls body(flag) with the flag as a type, as a loop with a test in it may not vectorise.
template <class Body>
void specialised(bool flag, const Body& body) {
  flag ? body(std::true_type()) : body(std::false_type());
}

enum class Vectors { sse, avx2, avx512 };
Vectors widest_vectors();

// The attributes of a function that is compiled, with all that it calls, for one instruction set.
#define DNNSWEEP_AVX512 gnu::flatten, gnu::target("avx512f,avx512bw,avx512dq,avx512vl,avx2,fma")
#define DNNSWEEP_AVX2 gnu::flatten, gnu::target("avx2,fma")

template <class T, class Body>
[[DNNSWEEP_AVX512]] void in_avx512(const Body& body, Thread thread) {
  body.template operator()<T>(thread);
}

template <class T, class Body>
[[DNNSWEEP_AVX2]] void in_avx2(const Body& body, Thread thread) {
  body.template operator()<T>(thread);
}

/// Compiles `[]<class T>(Thread)` for each instruction set, and picks this processor's.
template <class T, class Body>
Loop vectorised(const Body& body) {
  if (widest_vectors() == Vectors::avx512) return [body](Thread thread) { in_avx512<T>(body, thread); };
  if constexpr (std::is_same_v<T, float>) {  // oneDNN has no 16-bit kernels without AVX2
    if (widest_vectors() == Vectors::sse)
      return [body](Thread thread) { body.template operator()<T>(thread); };
  }
  return [body](Thread thread) { in_avx2<T>(body, thread); };
}

/// The same, with T the type of a precision's activations.
template <class Body>
Loop vectorised(Precision precision, const Body& body) {
  switch (precision) {
    case Precision::fp32:
    case Precision::tf32:
      return vectorised<float>(body);
    case Precision::bf16:
    case Precision::int8:
    case Precision::fp8:
    case Precision::w8a16:
    case Precision::w4a16:
      return vectorised<Bf16>(body);
    case Precision::fp16:
      return vectorised<Fp16>(body);
  }
  unknown_value(precision);
}

}  // namespace dnnsweep::onednn
