#include "backends/onednn/strided_pixels.hpp"

namespace dnnsweep::onednn {
namespace {

struct Grid {
  Shape image;
  std::int64_t stride;

  std::int64_t sampled(int axis) const { return (image[axis] + stride - 1) / stride; }
  Range rows_of(Thread thread) const { return thread.share(image[0] * image[2]); }

  /// Calls visit(offset in the image, offset in the copy) for each sampled pixel in some rows of the batch.
  template <class Visit>
  void walk(Range rows, const Visit& visit) const {
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      const std::int64_t y = row % image[2];
      if (y % stride != 0) continue;
      const std::int64_t first = (row / image[2] * sampled(2) + y / stride) * sampled(3);
      for (std::int64_t x = 0; x < sampled(3); ++x)
        visit((row * image[3] + x * stride) * image[1], (first + x) * image[1]);
    }
  }
};

}  // namespace

Buffer StridedPixels::gather(CpuLowering& cpu, Buffer values) const {
  const Grid grid{cpu.shape(image), stride};
  const Shape shape{grid.image[0], grid.sampled(2), grid.sampled(3), grid.image[1]};
  const Buffer copy = cpu.allocate(row_major(shape, cpu.type()));
  cpu.emit_loop("dnnsweep:gather_pixels", element_count(shape), {values, copy}, [=]<class T>(Thread thread) {
    grid.walk(grid.rows_of(thread), [&](std::int64_t from, std::int64_t to) {
      std::copy_n(values.data<T>() + from, grid.image[1], copy.data<T>() + to);
    });
  });
  return copy;
}

void StridedPixels::scatter(CpuLowering& cpu, Buffer gradient) const {
  const Grid grid{cpu.shape(image), stride};
  const Buffer partial = cpu.partial_gradient(image);
  const Buffer total = partial ? partial : cpu.allocate_like(image);
  const auto add = [=]<class T>(Thread thread) {
    const Range rows = grid.rows_of(thread);
    const std::int64_t row_size = grid.image[3] * grid.image[1];
    if (!partial) std::fill_n(total.data<T>() + rows.begin * row_size, rows.size() * row_size, T{});
    grid.walk(rows, [&](std::int64_t to, std::int64_t from) {
      accumulate(gradient.data<T>() + from, grid.image[1], total.data<T>() + to);
    });
  };
  cpu.emit_loop("dnnsweep:scatter_pixels", cpu.graph()[image].size(), {gradient, total}, add);
  if (!partial) cpu.add_gradient(image, total);
}

}  // namespace dnnsweep::onednn
