#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {
namespace {

struct Grids {
  Shape coarse;
  Shape fine;

  /// Calls visit(coarse offset, fine offset, whether it is the first) for each fine pixel of this thread's
  /// coarse rows.
  template <class Visit>
  void walk(Thread thread, const Visit& visit) const {
    const std::int64_t channels = coarse[1];
    const Range mine = thread.share(coarse[0] * coarse[2]);
    for (std::int64_t row = mine.begin; row < mine.end; ++row) {
      const std::int64_t top = row % coarse[2] * 2;
      for (std::int64_t y = top; y < std::min(top + 2, fine[2]); ++y) {
        const std::int64_t fine_row = row / coarse[2] * fine[2] + y;
        for (std::int64_t x = 0; x < fine[3]; ++x) {
          visit((row * coarse[3] + x / 2) * channels, (fine_row * fine[3] + x) * channels,
                y == top && x % 2 == 0);
        }
      }
    }
  }
};

}  // namespace

template <>
Backward lower(CpuLowering& cpu, const Upsample& op, TensorId out) {
  const Grids grids{cpu.shape(op.input), cpu.shape(out)};
  const std::int64_t channels = grids.coarse[1];
  const Buffer input = cpu.value(op.input);
  const Buffer output = cpu.value(out);
  cpu.emit_loop("dnnsweep:upsample", cpu.graph()[out].size(), {input, output}, [=]<class T>(Thread thread) {
    grids.walk(thread, [&](std::int64_t coarse, std::int64_t fine, bool /*first*/) {
      std::copy_n(input.data<T>() + coarse, channels, output.data<T>() + fine);
    });
  });

  return [=, &cpu] {
    const Buffer gradient = cpu.gradient(out);
    const Buffer term = cpu.allocate_like(op.input);
    cpu.emit_loop("dnnsweep:upsample", cpu.graph()[out].size(), {gradient, term},
                  [=]<class T>(Thread thread) {
                    grids.walk(thread, [&](std::int64_t coarse, std::int64_t fine, bool first) {
                      if (first) std::fill_n(term.data<T>() + coarse, channels, T{});
                      accumulate(gradient.data<T>() + fine, channels, term.data<T>() + coarse);
                    });
                  });
    cpu.add_gradient(op.input, term);
  };
}

}  // namespace dnnsweep::onednn
