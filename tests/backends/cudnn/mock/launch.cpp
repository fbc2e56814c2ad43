// The backend's own kernels, as loops. A device promises no order, so they run from the last index to the
// first, and blocks are shuffled.
#define DNNSWEEP_COMPILES_KERNELS
#include "backends/cudnn/kernels/launch.hpp"

#include "tests/backends/cudnn/mock/stream.hpp"
#include "tests/backends/cudnn/mock/switches.hpp"
#include "tests/backends/cudnn/mock/thread_group.hpp"
#include "tests/backends/cudnn/mock/tile_block.hpp"

namespace dnnsweep::cudnn {
namespace {

void start(cudaStream_t stream, const mock::Work& work) {
  mock::cuda_call([&] {
    if (mock::switches().no_kernel_image)
      throw mock::Refusal(mock::Reason::no_kernel_image, "no kernel image is available");
    mock::enqueue(stream, work);
  });
}

}  // namespace

template <class Kernel>
void launch(cudaStream_t stream, std::int64_t count, const Kernel& kernel) {
  const mock::Work work = [=] {
    for (std::int64_t i = count - 1; i >= 0; --i) kernel(i);
  };
  start(stream, work);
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
  start(stream, work);
}

/// Few blocks are resident, so that the threads of a small test take several turns through the rows.
template <class Kernel>
void launch_tiles(cudaStream_t stream, const Kernel& kernel) {
  start(stream, [=] { mock::TileBlock::run_all(kernel, 2 * Kernel::least_resident + 1); });
}

}  // namespace dnnsweep::cudnn

#include "all_kernels.inc"
