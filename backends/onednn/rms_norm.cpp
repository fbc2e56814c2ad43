// Our own loops, as the oldest oneDNN that the worker accepts has no RMS norm.
#include "backends/onednn/rms_norm.hpp"

namespace dnnsweep::onednn {

template <>
Backward lower(CpuLowering& cpu, const RmsNorm& op, TensorId out) {
  const std::int64_t rows = cpu.graph()[out].rows();
  const std::int64_t width = cpu.shape(out).back();
  const RowNorm norm{cpu.parameters().in_fp32(op.scale), width, static_cast<float>(op.epsilon)};
  const Buffer input = cpu.value(op.input);
  const Buffer output = cpu.value(out);
  cpu.emit_loop("dnnsweep:rms_norm", rows * width, {input, norm.scale, output}, [=]<class T>(Thread thread) {
    const float* scale = norm.scale.data<float>();
    const Range mine = thread.share(rows);
    for (std::int64_t row = mine.begin; row < mine.end; ++row) {
      const T* x = input.data<T>() + row * width;
      T* y = output.data<T>() + row * width;
      const float factor = norm.factor(x);
#pragma omp simd
      for (std::int64_t i = 0; i < width; ++i) store(y[i], load(x[i]) * factor * scale[i]);
    }
  });

  return [=, &cpu] {
    const Buffer saved = cpu.saved(op.input);
    const Buffer gradient = cpu.gradient(out);
    const Buffer partial = cpu.partial_gradient(op.input);
    const ScaleGradient of_scale(cpu, width);
    cpu.emit_loop("dnnsweep:rms_norm", rows * width,
                  {saved, norm.scale, gradient, partial, of_scale.total, of_scale.sums.buffer},
                  [=]<class T>(Thread thread) {
                    float* sums = of_scale.begin(thread);
                    const Range mine = thread.share(rows);
                    for (std::int64_t row = mine.begin; row < mine.end; ++row) {
                      const T* x = saved.data<T>() + row * width;
                      T* g = gradient.data<T>() + row * width;
                      if (partial) {
                        norm.backward<true>(x, g, partial.data<T>() + row * width, sums);
                      } else {
                        norm.backward<false>(x, g, g, sums);
                      }
                    }
                    of_scale.finish(thread);
                  });
    if (!partial) cpu.add_gradient(op.input, gradient);
    cpu.parameters().add_gradient(op.scale, of_scale.total);
  };
}

}  // namespace dnnsweep::onednn
