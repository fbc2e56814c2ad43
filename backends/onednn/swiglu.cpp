#include "backends/onednn/swiglu.hpp"

namespace dnnsweep::onednn {
namespace {

float sigmoid(float x) {
  const float e = exp_of_negative(-std::abs(x));
  return (x > 0 ? 1 : e) / (1 + e);
}

/// Calls visit(in_input, in_output, count) for the parts of rows in this thread's share of the output, so
/// that the threads also share a single row. `in_input` is the offset of the gate.
template <class Visit>
void for_runs(Thread thread, std::int64_t size, std::int64_t width, const Visit& visit) {
  const Range mine = thread.share(size, 2 * line_floats);
  for (std::int64_t at = mine.begin; at < mine.end;) {
    const std::int64_t row = at / width;
    const std::int64_t end = std::min(mine.end, (row + 1) * width);
    visit(at + row * width, at, end - at);
    at = end;
  }
}

}  // namespace

void emit_swiglu(CpuLowering& cpu, Buffer input, Buffer output, std::int64_t size, std::int64_t width) {
  cpu.emit_loop("dnnsweep:swiglu", 2 * size, {input, output}, [=]<class T>(Thread thread) {
    for_runs(thread, size, width, [&](std::int64_t in_input, std::int64_t in_output, std::int64_t count) {
      const T* gate = input.data<T>() + in_input;
      const T* up = gate + width;
      T* y = output.data<T>() + in_output;
#pragma omp simd
      for (std::int64_t i = 0; i < count; ++i)
        store(y[i], load(gate[i]) * sigmoid(load(gate[i])) * load(up[i]));
    });
  });
}

void emit_swiglu_gradient(CpuLowering& cpu, Buffer saved, Buffer gradient, Buffer of_input, std::int64_t size,
                          std::int64_t width) {
  cpu.emit_loop("dnnsweep:swiglu", 2 * size, {saved, gradient, of_input}, [=]<class T>(Thread thread) {
    for_runs(thread, size, width, [&](std::int64_t in_input, std::int64_t in_output, std::int64_t count) {
      const T* gates = saved.data<T>() + in_input;
      const T* ups = gates + width;
      const T* g = gradient.data<T>() + in_output;
      T* of_gate = of_input.data<T>() + in_input;
      T* of_up = of_gate + width;
#pragma omp simd
      for (std::int64_t i = 0; i < count; ++i) {
        const float gate = load(gates[i]);
        const float up = load(ups[i]);
        const float s = sigmoid(gate);
        const float passed = load(g[i]) * s;
        store(of_gate[i], passed * up * (1 + gate * (1 - s)));
        store(of_up[i], passed * gate);
      }
    });
  });
}

template <>
Backward lower(CpuLowering& cpu, const SwiGlu& op, TensorId out) {
  const std::int64_t size = cpu.graph()[out].size();
  const std::int64_t width = cpu.shape(out).back();
  const Buffer input = cpu.value(op.input);
  emit_swiglu(cpu, input, cpu.value(out), size, width);

  return [=, &cpu, in_place = cpu.may_overwrite(op.input)] {
    const Buffer saved = cpu.saved(op.input);
    const Buffer gradient = cpu.gradient(out);
    const Buffer of_input = in_place ? saved : cpu.allocate_like(op.input);
    emit_swiglu_gradient(cpu, saved, gradient, of_input, size, width);
    cpu.add_gradient(op.input, of_input);
  };
}

}  // namespace dnnsweep::onednn
