// The only code that cannot run on a host: two loops over a grid, and a thread group's reductions.
#include "backends/cudnn/kernels/launch.hpp"
#include "backends/cudnn/kernels/values.hpp"

namespace dnnsweep::cudnn {
namespace {

constexpr int warp_size = 32;
constexpr int block_size = 256;
constexpr int largest_group = 512;

/// A warp, or a whole block.
struct ThreadGroup {
  int rank;
  int size;

  __device__ float sum(float x) const {
    return reduce(x, [](float a, float b) { return a + b; });
  }
  __device__ float max(float x) const {
    return reduce(x, [](float a, float b) { return fmaxf(a, b); });
  }

  template <class Combine>
  __device__ float reduce(float x, Combine combine) const {
    for (int gap = warp_size / 2; gap > 0; gap /= 2) x = combine(x, __shfl_xor_sync(0xFFFFFFFF, x, gap));
    if (size == warp_size) return x;
    __shared__ float of_warps[largest_group / warp_size];
    if (rank % warp_size == 0) of_warps[rank / warp_size] = x;
    __syncthreads();
    x = of_warps[0];
    for (int warp = 1; warp < size / warp_size; ++warp) x = combine(x, of_warps[warp]);
    __syncthreads();  // before the next reduction overwrites them
    return x;
  }
};

template <class Kernel>
__global__ void __launch_bounds__(block_size) run_each(Index count, const Kernel kernel) {
  const Index i = Index{blockIdx.x} * block_size + threadIdx.x;
  if (i < count) kernel(i);
}

template <class Kernel>
__global__ void __launch_bounds__(largest_group) run_groups(Index count, const Kernel kernel) {
  const Index i = Index{blockIdx.x} * blockDim.y + threadIdx.y;
  if (i < count) kernel(i, ThreadGroup{static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x)});
}

}  // namespace

template <class Kernel>
void launch(cudaStream_t stream, Index count, const Kernel& kernel) {
  run_each<<<static_cast<unsigned>(divide_up(count, block_size)), block_size, 0, stream>>>(count, kernel);
}

template <class Kernel>
void launch_groups(cudaStream_t stream, Index count, Index width, const Kernel& kernel) {
  // Many groups fill the device by themselves, and then smaller groups spend less time in synchronisation.
  const Index packs_per_thread = count >= 4096 ? 4 : 1;
  int size = warp_size;
  while (size < largest_group && size * packs_per_thread < packs_in(width)) size *= 2;
  const dim3 block(size, size == warp_size ? block_size / warp_size : 1);
  run_groups<<<static_cast<unsigned>(divide_up(count, block.y)), block, 0, stream>>>(count, kernel);
}

}  // namespace dnnsweep::cudnn

#include "backends/cudnn/kernels/instances.hpp"
