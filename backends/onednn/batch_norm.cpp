// Batch norm with its residual and activation, in two passes each way: one for the channels' sums, and one to
// apply them.
#include "backends/lowering/fold.hpp"
#include "backends/onednn/channels.hpp"
#include "backends/onednn/epilogue.hpp"

namespace dnnsweep::onednn {
namespace {

/// The statistics of each channel of a tensor, over the batch.
struct Moments {
  Buffer mean, variance;
};

/// Emits the pass that computes a tensor's moments. DenseNet's features are each read by many norms, so the
/// moments are computed once, for the first.
Moments moments_of(CpuLowering& cpu, TensorId id) {
  auto& computed = cpu.shared<std::map<TensorId, Moments>>();
  if (const auto found = computed.find(id); found != computed.end()) return found->second;
  const Channels channels(cpu, {id});
  const Moments moments{cpu.allocate_floats(channels.count()), cpu.allocate_floats(channels.count())};
  const Buffer input = cpu.value(id);
  const Scratchpad sums = channels.allocate_sums(cpu);
  const Scratchpad pivots = cpu.allocate_scratchpad(4 * channels.lanes());
  const auto measure = [=]<class T>(Thread thread) {
    // The sums are taken around each channel's first value, or a small variance would be lost in rounding.
    auto* pivot = pivots.of<float>(thread.index);
    for (std::int64_t lane = 0; lane < channels.lanes(); lane += channels.count()) {
      convert(input.data<T>(), channels.count(), pivot + lane);
    }
    const auto add = [&](Run run, float* total, float* squares) {
      const T* x = input.data<T>() + run.in_source;
#pragma omp simd
      for (std::int64_t i = 0; i < run.size; ++i) {
        const float deviation = load(x[i]) - pivot[run.lane + i];
        total[i] += deviation;
        squares[i] += deviation * deviation;
      }
    };
    const double each = 1 / static_cast<double>(channels.rows());
    channels.sum(thread, sums, add, [&](std::int64_t channel, double total, double squares) {
      const double deviation = total * each;
      moments.mean.data<float>()[channel] = static_cast<float>(pivot[channel] + deviation);
      moments.variance.data<float>()[channel] =
          static_cast<float>(std::max(squares * each - deviation * deviation, 0.0));
    });
  };
  cpu.emit_loop("dnnsweep:batch_norm", channels.elements(),
                {input, moments.mean, moments.variance, sums.buffer, pivots.buffer}, measure);
  return computed[id] = moments;
}

/// y = activation((x - mean) * factor + offset + residual).
struct Norm {
  Channels channels;
  std::vector<Buffer> inputs;
  Buffer residual;
  Activation activation;
  Buffer mean, factor, offset;  // by lane
  Buffer precision;             // by channel: 1 / (variance + epsilon)

  std::vector<Buffer> buffers() const { return inputs + std::vector{residual, mean, factor, offset}; }

  void set_coefficients(Thread thread, const std::vector<Moments>& moments, const float* scale,
                        const float* shift, float epsilon) const {
    const Range mine = thread.share(channels.count(), line_floats);
    std::int64_t first = 0;
    for (std::size_t source = 0; source < inputs.size(); first += channels.widths()[source++]) {
      const std::int64_t end = std::min(mine.end, first + channels.widths()[source]);
      for (std::int64_t channel = std::max(mine.begin, first); channel < end; ++channel) {
        const float inverse = 1 / (moments[source].variance.data<float>()[channel - first] + epsilon);
        precision.data<float>()[channel] = inverse;
        channels.set(mean.data<float>(), channel, moments[source].mean.data<float>()[channel - first]);
        channels.set(factor.data<float>(), channel, scale[channel] * std::sqrt(inverse));
        channels.set(offset.data<float>(), channel, shift[channel]);
      }
    }
    thread.barrier();
  }

  template <class T>
  void apply(Thread thread, T* output) const {
    specialised(static_cast<bool>(residual), [&, clamp = Clamp(activation)](auto with_residual) {
      channels.walk(thread, [&](Run run) {
        const T* x = inputs[run.source].data<T>() + run.in_source;
        const T* added = residual.data<T>();
        const float* m = mean.data<float>() + run.lane;
        const float* f = factor.data<float>() + run.lane;
        const float* o = offset.data<float>() + run.lane;
        T* y = output + run.in_joined;
#pragma omp simd
        for (std::int64_t i = 0; i < run.size; ++i) {
          const float normal = (load(x[i]) - m[i]) * f[i] + o[i];
          store(y[i], clamp(with_residual ? normal + load(added[run.in_joined + i]) : normal));
        }
      });
    });
  }
};

/// With g the gradient before the activation: dx = g * factor + (x - mean) * slope + level.
struct NormGradient {
  Norm norm;
  Buffer gradient;  // becomes g, if the output is given
  Buffer other_term;
  Buffer output;  // only where the activation's input cannot be recomputed from x
  Buffer slope, level;
  Buffer of_scale, of_shift;
  std::vector<Buffer> of_inputs = {};
  std::vector<bool> adding = {};

  template <class T>
  void measure(Thread thread, const Scratchpad& sums) const {
    const Clamp clamp(norm.activation);
    const auto add = [&](Run run, float* total, float* moment) {
      const T* x = norm.inputs[run.source].data<T>() + run.in_source;
      const T* y = output.data<T>();
      const float* m = norm.mean.data<float>() + run.lane;
      const float* f = norm.factor.data<float>() + run.lane;
      const float* o = norm.offset.data<float>() + run.lane;
      T* g = gradient.data<T>() + run.in_joined;
      if (other_term) accumulate(other_term.data<T>() + run.in_joined, run.size, g);
      specialised(y != nullptr, [=](auto with_output) {
#pragma omp simd
        for (std::int64_t i = 0; i < run.size; ++i) {
          const float deviation = load(x[i]) - m[i];
          const float passed =
              clamp.backward(load(g[i]), with_output ? load(y[run.in_joined + i]) : deviation * f[i] + o[i]);
          if (with_output) store(g[i], passed);
          total[i] += passed;
          moment[i] += passed * deviation;
        }
      });
    };
    const double each = 1 / static_cast<double>(norm.channels.rows());
    norm.channels.sum(thread, sums, add, [&](std::int64_t channel, double total, double moment) {
      const float precision = norm.precision.data<float>()[channel];
      const double weight = -norm.factor.data<float>()[channel] * each;
      of_shift.data<float>()[channel] = static_cast<float>(total);
      of_scale.data<float>()[channel] = static_cast<float>(moment) * std::sqrt(precision);
      norm.channels.set(slope.data<float>(), channel, weight * moment * precision);
      norm.channels.set(level.data<float>(), channel, weight * total);
    });
  }

  template <class T>
  void apply(Thread thread) const {
    const Clamp clamp(output ? Activation::none : norm.activation);
    norm.channels.walk(thread, [&](Run run) {
      const T* x = norm.inputs[run.source].data<T>() + run.in_source;
      const T* g = gradient.data<T>() + run.in_joined;
      const float* m = norm.mean.data<float>() + run.lane;
      const float* f = norm.factor.data<float>() + run.lane;
      const float* o = norm.offset.data<float>() + run.lane;
      const float* s = slope.data<float>() + run.lane;
      const float* l = level.data<float>() + run.lane;
      T* dx = of_inputs[run.source].data<T>() + run.in_source;
      specialised(adding[run.source], [=](auto add) {
#pragma omp simd
        for (std::int64_t i = 0; i < run.size; ++i) {
          const float deviation = load(x[i]) - m[i];
          const float term =
              clamp.backward(load(g[i]), deviation * f[i] + o[i]) * f[i] + deviation * s[i] + l[i];
          store(dx[i], add ? load(dx[i]) + term : term);
        }
      });
    });
  }
};

void emit_apply(CpuLowering& cpu, const Norm& norm, Buffer output) {
  cpu.emit_loop("dnnsweep:batch_norm_apply", norm.channels.elements(), norm.buffers() + std::vector{output},
                [=]<class T>(Thread thread) { norm.apply(thread, output.data<T>()); });
}

void emit_fixed_statistics(CpuLowering& cpu, const BatchNorm& op, const Norm& norm) {
  cpu.emit_in(Phase::setup, "dnnsweep:seed", {norm.mean, norm.factor, norm.offset},
              [norm, affine = inference_affine(cpu.graph(), op)] {
                for (std::int64_t channel = 0; channel < norm.channels.count(); ++channel) {
                  norm.channels.set(norm.mean.data<float>(), channel, 0);
                  norm.channels.set(norm.factor.data<float>(), channel, affine[channel].factor);
                  norm.channels.set(norm.offset.data<float>(), channel, affine[channel].offset);
                }
              });
}

void emit_backward(CpuLowering& cpu, const BatchNorm& op, TensorId out, Norm norm) {
  const Channels& channels = norm.channels;
  const auto terms = cpu.gradient_terms(out);
  norm.residual = {};  // which is not read again
  NormGradient back{.norm = norm,
                    .gradient = terms.at(0),
                    .other_term = terms.size() > 1 ? terms[1] : Buffer(),
                    .output = op.residual && op.activation != Activation::none ? cpu.value(out) : Buffer(),
                    .slope = cpu.allocate_floats(channels.lanes()),
                    .level = cpu.allocate_floats(channels.lanes()),
                    .of_scale = cpu.allocate_floats(channels.count()),
                    .of_shift = cpu.allocate_floats(channels.count())};
  const bool in_place = op.inputs.size() == 1 && !op.residual;
  for (const TensorId input : op.inputs) {
    const Buffer partial = cpu.partial_gradient(input);
    back.adding.push_back(static_cast<bool>(partial));
    back.of_inputs.push_back(partial ? partial : in_place ? back.gradient : cpu.allocate_like(input));
  }
  const Scratchpad sums = channels.allocate_sums(cpu);
  cpu.emit_loop("dnnsweep:batch_norm", channels.elements(),
                norm.buffers() + terms + back.of_inputs +
                    std::vector{norm.precision, back.output, back.slope, back.level, back.of_scale,
                                back.of_shift, sums.buffer},
                [=]<class T>(Thread thread) {
                  back.measure<T>(thread, sums);
                  back.apply<T>(thread);
                });
  for (std::size_t source = 0; source < op.inputs.size(); ++source) {
    if (!back.adding[source]) cpu.add_gradient(op.inputs[source], back.of_inputs[source]);
  }
  if (op.residual) cpu.add_gradient(*op.residual, back.gradient);
  cpu.parameters().add_gradient(op.scale, back.of_scale);
  cpu.parameters().add_gradient(op.shift, back.of_shift);
}

}  // namespace

template <>
Backward lower(CpuLowering& cpu, const BatchNorm& op, TensorId out) {
  const Channels channels(cpu, op.inputs);
  const Norm norm{.channels = channels,
                  .inputs = values_of(cpu, op.inputs),
                  .residual = op.residual ? cpu.value(*op.residual) : Buffer(),
                  .activation = op.activation,
                  .mean = cpu.allocate_floats(channels.lanes()),
                  .factor = cpu.allocate_floats(channels.lanes()),
                  .offset = cpu.allocate_floats(channels.lanes()),
                  .precision = cpu.allocate_floats(channels.count())};
  const Buffer output = cpu.value(out);
  if (!cpu.settings().training()) {
    emit_fixed_statistics(cpu, op, norm);
    emit_apply(cpu, norm, output);
    return {};
  }

  const Buffer scale = cpu.parameters().in_fp32(op.scale);
  const Buffer shift = cpu.parameters().in_fp32(op.shift);
  std::vector<Moments> moments;
  std::vector<Buffer> uses = norm.buffers() + std::vector{norm.precision, scale, shift, output};
  for (const TensorId input : op.inputs) {
    moments.push_back(moments_of(cpu, input));
    uses.insert(uses.end(), {moments.back().mean, moments.back().variance});
  }
  cpu.emit_loop("dnnsweep:batch_norm", channels.elements(), uses,
                [=, epsilon = static_cast<float>(op.epsilon)]<class T>(Thread thread) {
                  norm.set_coefficients(thread, moments, scale.data<float>(), shift.data<float>(), epsilon);
                  norm.apply(thread, output.data<T>());
                });
  // Keeping every joined output would make a dense block's memory grow with the square of its depth.
  if (op.inputs.size() > 1) cpu.drop(out, [norm, &cpu](Buffer again) { emit_apply(cpu, norm, again); });
  return [=, &cpu] { emit_backward(cpu, op, out, norm); };
}

}  // namespace dnnsweep::onednn
