// In training, the pass that sums a loss also writes its gradient, while the logits are in cache.
#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {
namespace {

/// One row of a loss's input.
template <class T>
struct Row {
  const T* input;
  std::int64_t size;
  std::int64_t index;
  T* gradient;  // null outside training; it may be the input
  float gradient_scale;
  float* scratch;
};

/// `of_row(Row<T>)` writes a row's gradient and returns its sum.
template <class OfRow>
Backward lower_loss(CpuLowering& cpu, std::string kernel, const Loss& op, TensorId out, std::int64_t width,
                    const OfRow& of_row) {
  const std::int64_t size = cpu.graph()[op.input].size();
  const Buffer input = cpu.value(op.input);
  const Buffer loss = cpu.value(out);
  Buffer gradient;
  if (cpu.settings().training()) gradient = cpu.may_overwrite(op.input) ? input : cpu.allocate_like(op.input);
  const Scratchpad totals = cpu.allocate_scratchpad(sizeof(double));
  const Scratchpad scratch = cpu.allocate_scratchpad(4 * width);
  const auto scale = static_cast<float>(op.weight * cpu.loss_scale());
  cpu.emit_loop(std::move(kernel), size,
                {input, cpu.value(op.target), loss, gradient, totals.buffer, scratch.buffer},
                [=, weight = op.weight]<class T>(Thread thread) {
                  const Range mine = thread.share(size / width);
                  double total = 0;
                  for (std::int64_t row = mine.begin; row < mine.end; ++row) {
                    T* row_gradient = gradient ? gradient.data<T>() + row * width : nullptr;
                    total += of_row(Row<T>{input.data<T>() + row * width, width, row, row_gradient, scale,
                                           scratch.of<float>(thread.index)});
                  }
                  *totals.of<double>(thread.index) = total;
                  thread.barrier();
                  if (thread.index > 0) return;
                  for (int other = 1; other < thread.count; ++other) total += *totals.of<double>(other);
                  *loss.data<float>() = static_cast<float>(weight * total);
                });
  return [=, &cpu] { cpu.add_gradient(op.input, gradient); };
}

}  // namespace

template <>
Backward lower(CpuLowering& cpu, const SoftmaxLoss& op, TensorId out) {
  const auto of_row = [labels = cpu.value(op.target)]<class T>(Row<T> row) {
    const std::int32_t label = labels.data<std::int32_t>()[row.index];
    const float logit = load(row.input[label]);
    const auto [peak, total] = exponentiate(row.input, row.size, 1, row.scratch);
    if (row.gradient) {
      row.scratch[label] -= total;
      convert(row.scratch, row.size, row.gradient, row.gradient_scale / total);
    }
    return std::log(total) + (peak - logit);
  };
  return lower_loss(cpu, "dnnsweep:softmax_loss", op, out, cpu.shape(op.input).back(), of_row);
}

template <>
Backward lower(CpuLowering& cpu, const FocalLoss& op, TensorId out) {
  const auto of_anchor = [labels = cpu.value(op.target)]<class T>(Row<T> row) {
    const std::int32_t label = labels.data<std::int32_t>()[row.index];
    float total = 0;
#pragma omp simd reduction(+ : total)
    for (int i = 0; i < static_cast<int>(row.size); ++i) {
      const float sign = i == label ? -1 : 1;
      const float z = sign * load(row.input[i]);  // the logit of the wrong answer
      const float e = exp_of_negative(-std::abs(z));
      const float wrong = (z > 0 ? 1 : e) / (1 + e);
      const float entropy = (z > 0 ? z : 0) + log1p_of_fraction(e);
      const float focus = (i == label ? FocalLoss::alpha : 1 - FocalLoss::alpha) * wrong * wrong;
      total += focus * entropy;
      row.scratch[i] = sign * focus * (2 * (1 - wrong) * entropy + wrong);
    }
    if (row.gradient) convert(row.scratch, row.size, row.gradient, row.gradient_scale);
    return total;
  };
  return lower_loss(cpu, "dnnsweep:focal_loss", op, out, cpu.shape(op.input)[1] / cpu.shape(op.target).back(),
                    of_anchor);
}

template <>
Backward lower(CpuLowering& cpu, const HuberLoss& op, TensorId out) {
  const auto of_row = [targets = cpu.value(op.target)]<class T>(Row<T> row) {
    const T* target = targets.data<T>() + row.index * row.size;
    float total = 0;
#pragma omp simd reduction(+ : total)
    for (std::int64_t i = 0; i < row.size; ++i) {
      const float error = load(row.input[i]) - load(target[i]);
      const float slope = std::abs(error) > HuberLoss::delta ? std::copysign(HuberLoss::delta, error) : error;
      total += slope * (error - slope / 2);
      row.scratch[i] = slope;
    }
    if (row.gradient) convert(row.scratch, row.size, row.gradient, row.gradient_scale);
    return total;
  };
  const Shape& shape = cpu.shape(op.input);  // any contiguous range can serve as a row
  return lower_loss(cpu, "dnnsweep:huber_loss", op, out,
                    shape.size() == 4 ? shape[1] * shape[3] : shape.back(), of_row);
}

}  // namespace dnnsweep::onednn
