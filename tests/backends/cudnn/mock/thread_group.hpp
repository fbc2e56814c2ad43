// The threads of a warp or a block, which a kernel sees as its thread group.
#pragma once

#include <functional>
#include <span>

namespace dnnsweep::mock {

class ThreadGroup {
 public:
  /// Runs `thread` for each rank. One runs at a time, until it waits for the others, so reading another
  /// thread's results without synchronising always gives stale values. Requires that all wait equally often.
  static void run(int size, const std::function<void(const ThreadGroup&)>& thread);

  float sum(float value) const;
  float max(float value) const;

  int rank = 0;
  int size = 1;

 private:
  /// Waits until all threads have given a value.
  std::span<const float> gather(float value) const;
};

}  // namespace dnnsweep::mock
