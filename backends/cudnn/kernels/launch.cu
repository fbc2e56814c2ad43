// The only code that cannot run on a host: three grids, a thread group's reductions, and a block's barriers
// and atomics.
#define DNNSWEEP_COMPILES_KERNELS
#include "backends/cudnn/kernels/launch.hpp"
#include "backends/cudnn/kernels/tiles.hpp"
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

/// The Block that launch.hpp describes.
struct TileBlock {
  __device__ int tile() const { return blockIdx.x; }
  template <class Body>
  __device__ __forceinline__ void each_thread(Body body) const {
    const int x = threadIdx.x, y = threadIdx.y, width = blockDim.x, height = blockDim.y;
    const int band = blockIdx.y, bands = gridDim.y;
    body(TileThread{x, y, width, height, tile(), band, bands});
  }
  __device__ BlockSums& shared() const {
    __shared__ BlockSums sums;
    return sums;
  }
  __device__ void synchronise() const { __syncthreads(); }
  __device__ void add(double& total, double term) const { atomicAdd(&total, term); }
  __device__ double take(double& total) const {
    return __longlong_as_double(atomicExch(reinterpret_cast<unsigned long long*>(&total), 0));
  }
  __device__ bool arrives_last(unsigned& arrivals) const {
    __shared__ bool last;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0 && threadIdx.y == 0) last = atomicInc(&arrivals, gridDim.y - 1) == gridDim.y - 1;
    __syncthreads();
    return last;
  }
};

template <class Kernel>
__global__ void __launch_bounds__(Tiles::most_threads, Kernel::least_resident)
    run_tiles(const Kernel kernel) {
  kernel(TileBlock{});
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

template <class Kernel>
void launch_tiles(cudaStream_t stream, const Kernel& kernel) {
  const Tiles tiles = kernel.tiles();
  const dim3 block(tiles.width(), tiles.height());
  // If a query fails, the caller finds that in cudaGetLastError().
  int device = 0, multiprocessors = 1, blocks_each = 1;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device);
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_each, run_tiles<Kernel>, block.x * block.y, 0);
  run_tiles<<<dim3(tiles.count(), tiles.bands(multiprocessors * blocks_each)), block, 0, stream>>>(kernel);
}

}  // namespace dnnsweep::cudnn

#include "all_kernels.inc"
