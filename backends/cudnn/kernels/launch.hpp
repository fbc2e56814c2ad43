// The three ways to run a kernel. A kernel is a plain struct that holds its arguments and compiles for host
// and device. launch.cu defines these for a GPU; the tests define them with loops.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace dnnsweep::cudnn {

/// Calls kernel(i) for every i below `count`, in any order.
template <class Kernel>
void launch(cudaStream_t stream, std::int64_t count, const Kernel& kernel);

/// Calls kernel(i, group) in every thread of a group (a warp or a block) that processes `width` elements
/// together. A group has a `size` and each thread a `rank`. All threads must call sum(x) and max(x), and all
/// get the result.
template <class Kernel>
void launch_groups(cudaStream_t stream, std::int64_t count, std::int64_t width, const Kernel& kernel);

/// Calls kernel(block) for the blocks of kernel.tiles(), which tiles.hpp describes, in any order. At least
/// Kernel::least_resident of them fit a multiprocessor. A block has these functions:
///
///   tile()               its tile's index
///   each_thread(body)    calls body(TileThread) in every thread, with no barrier
///   shared()             its BlockSums
///   synchronise()        a barrier
///   add(total, term)     adds atomically
///   take(total)          exchanges atomically for zero
///   arrives_last(count)  a barrier, which tells whether all other blocks of the tile have passed it.
///                        What they added before is then visible, and `count` is zero again
template <class Kernel>
void launch_tiles(cudaStream_t stream, const Kernel& kernel);

/// Runs a kernel in the way that its members ask for.
template <class Kernel>
void start_kernel(cudaStream_t stream, const Kernel& kernel);

// A kernel's header names it in DNNSWEEP_KERNEL. The one file that defines the three templates above first
// defines DNNSWEEP_COMPILES_KERNELS, and ends by including all_kernels.inc, which has every header of this
// folder.
#ifdef DNNSWEEP_COMPILES_KERNELS
template <class Kernel>
void start_kernel(cudaStream_t stream, const Kernel& kernel) {
  if constexpr (requires { kernel.tiles(); }) {
    launch_tiles(stream, kernel);
  } else if constexpr (requires { kernel.width(); }) {
    launch_groups(stream, kernel.count(), kernel.width(), kernel);
  } else {
    launch(stream, kernel.count(), kernel);
  }
}
#define DNNSWEEP_KERNEL(...) template void start_kernel(cudaStream_t, const __VA_ARGS__&)
#else
#define DNNSWEEP_KERNEL(...) extern template void start_kernel(cudaStream_t, const __VA_ARGS__&)
#endif

}  // namespace dnnsweep::cudnn
