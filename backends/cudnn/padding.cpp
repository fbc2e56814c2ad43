#include "backends/cudnn/padding.hpp"

#include "backends/cudnn/kernels/padding.hpp"

namespace dnnsweep::cudnn {

Index aligned_size(const GpuLowering& gpu, Index size) {
  const Index multiple = 16 / bytes_of(gpu.type());
  return divide_up(size, multiple) * multiple;
}

Buffer emit_padding(GpuLowering& gpu, Buffer matrix, Grid grid, Index columns) {
  if (columns == grid.columns) return matrix;
  const Buffer padded = gpu.allocate(product({grid.rows, columns}), gpu.type()).buffer;
  gpu.launch_reorder<CopyRows>(matrix.bytes() + padded.bytes(), matrix, grid.columns, padded,
                               Grid{grid.rows, columns});
  return padded;
}

void emit_cropping(GpuLowering& gpu, Destination result, Grid grid, Index columns,
                   const std::function<void(Destination)>& write) {
  if (columns == grid.columns) return write(result);
  const Array padded = gpu.allocate(product({grid.rows, columns}), gpu.type());
  write({padded, false});
  gpu.launch_reorder<CopyRows>(padded.buffer.bytes() + result.array.buffer.bytes(), padded, columns,
                               result.array, grid, result.adds);
}

}  // namespace dnnsweep::cudnn
