#include "backends/onednn/epilogue.hpp"

#include "backends/onednn/channels.hpp"

namespace dnnsweep::onednn {

dnnl::primitive_attr Epilogue::attributes(const Layout& output) const {
  dnnl::post_ops post_ops;
  if (in_place_) post_ops.append_sum();
  if (residual_ && !in_place_) post_ops.append_binary(dnnl::algorithm::binary_add, output);
  if (activation_ == Activation::relu) post_ops.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
  if (activation_ == Activation::relu6) post_ops.append_eltwise(dnnl::algorithm::eltwise_clip, 0, 6);
  return onednn::attributes(post_ops);
}

std::vector<Argument> Epilogue::arguments(Buffer input, Buffer weights) const {
  return {{DNNL_ARG_SRC, input},
          {DNNL_ARG_WEIGHTS, weights},
          {DNNL_ARG_BIAS, bias_ ? cpu_->parameters().in_fp32(*bias_) : Buffer()},
          {DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1,
           residual_ && !in_place_ ? cpu_->value(*residual_) : Buffer()},
          {DNNL_ARG_DST, cpu_->value(out_)}};
}

void Epilogue::emit_forward(Matmul matmul) const {
  matmul.adding = in_place_;
  const Buffer bias = bias_ ? cpu_->parameters().in_fp32(*bias_) : Buffer();
  const Buffer residual = residual_ && !in_place_ ? cpu_->value(*residual_) : Buffer();
  emit_sgemm(*cpu_, matmul, {bias, residual}, [=, activation = activation_](const Tile& tile) {
    const Clamp clamp(activation);
    const std::int64_t size = tile.columns.size();
    for (std::int64_t row = tile.rows.begin; row < tile.rows.end; ++row) {
      const std::int64_t first = row * matmul.full.columns.size() + tile.columns.begin;
      float* y = matmul.out.data<float>() + first;
      if (bias) accumulate(bias.data<float>() + tile.columns.begin, size, y);
      if (residual) accumulate(residual.data<float>() + first, size, y);
      if (activation == Activation::none) continue;
#pragma omp simd
      for (std::int64_t i = 0; i < size; ++i) y[i] = clamp(y[i]);
    }
  });
}

Buffer Epilogue::emit_backward() const {
  CpuLowering& cpu = *cpu_;
  const Buffer gradient = cpu.gradient(out_);
  const bool activated = activation_ != Activation::none;
  if (!activated && !bias_) return gradient;

  const Channels channels(cpu, {out_});
  const Scratchpad sums = channels.allocate_sums(cpu);
  const Buffer output = activated ? cpu.value(out_) : Buffer();
  const Buffer bias_gradient = cpu.allocate_floats(channels.count());
  cpu.emit_loop("dnnsweep:bias_and_activation", channels.elements(),
                {gradient, output, bias_gradient, sums.buffer},
                [=, activation = activation_]<class T>(Thread thread) {
                  const auto add = [&, clamp = Clamp(activation)](Run run, float* total, float* /*unused*/) {
                    T* g = gradient.data<T>() + run.in_joined;
                    if (!activated) return accumulate(g, run.size, total);
                    const T* y = output.data<T>() + run.in_joined;
#pragma omp simd
                    for (std::int64_t i = 0; i < run.size; ++i) {
                      const float passed = clamp.backward(load(g[i]), load(y[i]));
                      store(g[i], passed);
                      total[i] += passed;
                    }
                  };
                  channels.sum(thread, sums, add, [&](std::int64_t channel, double total, double /*unused*/) {
                    bias_gradient.data<float>()[channel] = static_cast<float>(total);
                  });
                });
  if (bias_) cpu.parameters().add_gradient(*bias_, bias_gradient);
  return gradient;
}

void Epilogue::finish_backward(Buffer gradient) const {
  if (residual_ && cpu_->graph().takes_gradient(*residual_)) cpu_->add_gradient(*residual_, gradient);
}

}  // namespace dnnsweep::onednn
