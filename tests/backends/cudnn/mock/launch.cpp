// The backend's own kernels, as loops. A device promises no order, so they run from the last index to the
// first.
#include "backends/cudnn/kernels/launch.hpp"

#include "tests/backends/cudnn/mock/stream.hpp"
#include "tests/backends/cudnn/mock/thread_group.hpp"

namespace dnnsweep::cudnn {

template <class Kernel>
void launch(cudaStream_t stream, std::int64_t count, const Kernel& kernel) {
  const mock::Work work = [=] {
    for (std::int64_t i = count - 1; i >= 0; --i) kernel(i);
  };
  mock::cuda_call([&] { mock::enqueue(stream, work); });
}

/// Switching between fibers is slow, so only the first and the last group have several threads.
template <class Kernel>
void launch_groups(cudaStream_t stream, std::int64_t count, std::int64_t /*width*/, const Kernel& kernel) {
  using mock::ThreadGroup;
  const mock::Work work = [=] {
    for (std::int64_t i = count - 1; i >= 0; --i) {
      if (i == 0 || i == count - 1) {
        ThreadGroup::run(i == 0 ? 3 : 4, [&](const ThreadGroup& group) { kernel(i, group); });
      } else {
        kernel(i, ThreadGroup{});
      }
    }
  };
  mock::cuda_call([&] { mock::enqueue(stream, work); });
}

}  // namespace dnnsweep::cudnn

#include "backends/cudnn/kernels/instances.hpp"
