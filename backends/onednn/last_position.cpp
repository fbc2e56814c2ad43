#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {

template <>
Backward lower(CpuLowering& cpu, const LastPosition& op, TensorId out) {
  const std::int64_t batch = cpu.shape(op.input)[0];
  const std::int64_t length = cpu.shape(op.input)[1];
  const std::int64_t width = cpu.shape(op.input)[2];
  const Buffer input = cpu.value(op.input);
  const Buffer output = cpu.value(out);
  cpu.emit_loop("dnnsweep:last_position", batch * width, {input, output}, [=]<class T>(Thread thread) {
    const Range mine = thread.share(batch);
    for (std::int64_t row = mine.begin; row < mine.end; ++row)
      std::copy_n(input.data<T>() + (row * length + length - 1) * width, width,
                  output.data<T>() + row * width);
  });
  return {};
}

}  // namespace dnnsweep::onednn
