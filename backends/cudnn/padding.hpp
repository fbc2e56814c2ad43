// Copies of matrices whose rows are padded with zeros, for the variants that align them for tensor cores.
#pragma once

#include "backends/cudnn/lowering.hpp"

namespace dnnsweep::cudnn {

/// The least size from `size` on that is a multiple of 16 bytes, which the fastest kernels need.
Index aligned_size(const GpuLowering& gpu, Index size);

/// Returns a copy of the matrix with rows of `columns`, or the matrix itself if it has those.
Buffer emit_padding(GpuLowering& gpu, Buffer matrix, Grid grid, Index columns);

/// Calls `write` to emit a matrix with rows of `columns`, and leaves it in `result` without the padding.
void emit_cropping(GpuLowering& gpu, Destination result, Grid grid, Index columns,
                   const std::function<void(Destination)>& write);

}  // namespace dnnsweep::cudnn
