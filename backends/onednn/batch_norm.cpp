// Batch norm with its residual and activation, in two passes each way: one for the channels' sums, and one to
// apply them.
#include "backends/lowering/fold.hpp"
#include "backends/onednn/channels.hpp"
#include "backends/onednn/epilogue.hpp"

namespace dnnsweep::onednn {
namespace {

/// Emits the pass that finds a tensor's moments. DenseNet's features are each read by many norms, and are
/// measured for the first.
Moments moments_of(Compiler& c, TensorId id) {
  if (const auto found = c.moments().find(id); found != c.moments().end()) return found->second;
  const Channels channels(c, {id});
  const Moments moments{c.allocate_floats(channels.count()), c.allocate_floats(channels.count())};
  const Buffer input = c.value(id);
  const Pieces sums = channels.allocate_sums(c);
  const Pieces pivots = c.allocate_pieces(4 * channels.lanes());
  const auto measure = [=]<class T>(Member me) {
    // The sums are taken around each channel's first value, or a small variance would be lost in rounding.
    auto* pivot = pivots.of<float>(me.index);
    for (std::int64_t lane = 0; lane < channels.lanes(); lane += channels.count()) {
      convert(input.data<T>(), channels.count(), pivot + lane);
    }
    const auto add = [&](Run run, float* total, float* squares) {
      const T* x = input.data<T>() + run.in_part;
#pragma omp simd
      for (std::int64_t i = 0; i < run.size; ++i) {
        const float away = load(x[i]) - pivot[i];
        total[i] += away;
        squares[i] += away * away;
      }
    };
    const double each = 1 / static_cast<double>(channels.rows());
    channels.sum(me, sums, add, [&](std::int64_t channel, double total, double squares) {
      const double away = total * each;
      moments.mean.data<float>()[channel] = static_cast<float>(pivot[channel] + away);
      moments.variance.data<float>()[channel] =
          static_cast<float>(std::max(squares * each - away * away, 0.0));
    });
  };
  c.emit_loop("dnnsweep:batch_norm", channels.elements(),
              {input, moments.mean, moments.variance, sums.buffer, pivots.buffer}, measure);
  return c.moments()[id] = moments;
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

  void set_coefficients(Member me, const std::vector<Moments>& moments, const float* scale,
                        const float* shift, float epsilon) const {
    const Range mine = me.share(channels.count(), line_floats);
    std::int64_t first = 0;
    for (std::size_t part = 0; part < inputs.size(); first += channels.widths()[part++]) {
      const std::int64_t end = std::min(mine.end, first + channels.widths()[part]);
      for (std::int64_t channel = std::max(mine.begin, first); channel < end; ++channel) {
        const float inverse = 1 / (moments[part].variance.data<float>()[channel - first] + epsilon);
        precision.data<float>()[channel] = inverse;
        channels.set(mean.data<float>(), channel, moments[part].mean.data<float>()[channel - first]);
        channels.set(factor.data<float>(), channel, scale[channel] * std::sqrt(inverse));
        channels.set(offset.data<float>(), channel, shift[channel]);
      }
    }
    me.wait();
  }

  template <class T>
  void apply(Member me, T* output) const {
    specialised(static_cast<bool>(residual), [&, clamp = Clamp(activation)](auto with_residual) {
      channels.walk(me, [&](Run run) {
        const T* x = inputs[run.part].data<T>() + run.in_part;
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
  Buffer output;  // only where the activation's input cannot be worked out again from x
  Buffer slope, level;
  Buffer of_scale, of_shift;
  std::vector<Buffer> of_inputs = {};
  std::vector<bool> adding = {};

  template <class T>
  void measure(Member me, const Pieces& sums) const {
    const Clamp clamp(norm.activation);
    const auto add = [&](Run run, float* total, float* moment) {
      const T* x = norm.inputs[run.part].data<T>() + run.in_part;
      const T* y = output.data<T>();
      const float* m = norm.mean.data<float>() + run.lane;
      const float* f = norm.factor.data<float>() + run.lane;
      const float* o = norm.offset.data<float>() + run.lane;
      T* g = gradient.data<T>() + run.in_joined;
      if (other_term) accumulate(other_term.data<T>() + run.in_joined, run.size, g);
      specialised(y != nullptr, [=](auto with_output) {
#pragma omp simd
        for (std::int64_t i = 0; i < run.size; ++i) {
          const float away = load(x[i]) - m[i];
          const float passed =
              clamp.backward(load(g[i]), with_output ? load(y[run.in_joined + i]) : away * f[i] + o[i]);
          if (with_output) store(g[i], passed);
          total[i] += passed;
          moment[i] += passed * away;
        }
      });
    };
    const double each = 1 / static_cast<double>(norm.channels.rows());
    norm.channels.sum(me, sums, add, [&](std::int64_t channel, double total, double moment) {
      const float precision = norm.precision.data<float>()[channel];
      const double weight = -norm.factor.data<float>()[channel] * each;
      of_shift.data<float>()[channel] = static_cast<float>(total);
      of_scale.data<float>()[channel] = static_cast<float>(moment) * std::sqrt(precision);
      norm.channels.set(slope.data<float>(), channel, weight * moment * precision);
      norm.channels.set(level.data<float>(), channel, weight * total);
    });
  }

  template <class T>
  void apply(Member me) const {
    const Clamp clamp(output ? Activation::none : norm.activation);
    norm.channels.walk(me, [&](Run run) {
      const T* x = norm.inputs[run.part].data<T>() + run.in_part;
      const T* g = gradient.data<T>() + run.in_joined;
      const float* m = norm.mean.data<float>() + run.lane;
      const float* f = norm.factor.data<float>() + run.lane;
      const float* o = norm.offset.data<float>() + run.lane;
      const float* s = slope.data<float>() + run.lane;
      const float* l = level.data<float>() + run.lane;
      T* dx = of_inputs[run.part].data<T>() + run.in_part;
      specialised(adding[run.part], [=](auto add) {
#pragma omp simd
        for (std::int64_t i = 0; i < run.size; ++i) {
          const float away = load(x[i]) - m[i];
          const float term = clamp.backward(load(g[i]), away * f[i] + o[i]) * f[i] + away * s[i] + l[i];
          store(dx[i], add ? load(dx[i]) + term : term);
        }
      });
    });
  }
};

void emit_apply(Compiler& c, const Norm& norm, Buffer output) {
  c.emit_loop("dnnsweep:batch_norm_apply", norm.channels.elements(), norm.buffers() + std::vector{output},
              [=]<class T>(Member me) { norm.apply(me, output.data<T>()); });
}

void emit_fixed_statistics(Compiler& c, const BatchNorm& op, const Norm& norm) {
  c.emit_in(Phase::setup, "dnnsweep:seed", {norm.mean, norm.factor, norm.offset},
            [norm, affine = inference_affine(c.graph(), op)] {
              for (std::int64_t channel = 0; channel < norm.channels.count(); ++channel) {
                norm.channels.set(norm.mean.data<float>(), channel, 0);
                norm.channels.set(norm.factor.data<float>(), channel, affine[channel].factor);
                norm.channels.set(norm.offset.data<float>(), channel, affine[channel].offset);
              }
            });
}

void emit_backward(Compiler& c, const BatchNorm& op, TensorId out, Norm norm) {
  const Channels& channels = norm.channels;
  const auto terms = c.gradient_terms(out);
  norm.residual = {};  // which is not read again
  NormGradient back{.norm = norm,
                    .gradient = terms.at(0),
                    .other_term = terms.size() > 1 ? terms[1] : Buffer(),
                    .output = op.residual && op.activation != Activation::none ? c.value(out) : Buffer(),
                    .slope = c.allocate_floats(channels.lanes()),
                    .level = c.allocate_floats(channels.lanes()),
                    .of_scale = c.allocate_floats(channels.count()),
                    .of_shift = c.allocate_floats(channels.count())};
  const bool in_place = op.inputs.size() == 1 && !op.residual;
  for (const TensorId input : op.inputs) {
    const Buffer partial = c.partial_gradient(input);
    back.adding.push_back(static_cast<bool>(partial));
    back.of_inputs.push_back(partial ? partial : in_place ? back.gradient : c.allocate_like(input));
  }
  const Pieces sums = channels.allocate_sums(c);
  c.emit_loop("dnnsweep:batch_norm", channels.elements(),
              norm.buffers() + terms + back.of_inputs +
                  std::vector{norm.precision, back.output, back.slope, back.level, back.of_scale,
                              back.of_shift, sums.buffer},
              [=]<class T>(Member me) {
                back.measure<T>(me, sums);
                back.apply<T>(me);
              });
  for (std::size_t part = 0; part < op.inputs.size(); ++part) {
    if (!back.adding[part]) c.add_gradient(op.inputs[part], back.of_inputs[part]);
  }
  if (op.residual) c.add_gradient(*op.residual, back.gradient);
  c.parameters().add_gradient(op.scale, back.of_scale);
  c.parameters().add_gradient(op.shift, back.of_shift);
}

}  // namespace

template <>
Backward lower(Compiler& c, const BatchNorm& op, TensorId out) {
  const Channels channels(c, op.inputs);
  const Norm norm{.channels = channels,
                  .inputs = values_of(c, op.inputs),
                  .residual = op.residual ? c.value(*op.residual) : Buffer(),
                  .activation = op.activation,
                  .mean = c.allocate_floats(channels.lanes()),
                  .factor = c.allocate_floats(channels.lanes()),
                  .offset = c.allocate_floats(channels.lanes()),
                  .precision = c.allocate_floats(channels.count())};
  const Buffer output = c.value(out);
  if (!c.settings().training()) {
    emit_fixed_statistics(c, op, norm);
    emit_apply(c, norm, output);
    return {};
  }

  const Buffer scale = c.parameters().in_fp32(op.scale);
  const Buffer shift = c.parameters().in_fp32(op.shift);
  std::vector<Moments> moments;
  std::vector<Buffer> uses = norm.buffers() + std::vector{norm.precision, scale, shift, output};
  for (const TensorId input : op.inputs) {
    moments.push_back(moments_of(c, input));
    uses.insert(uses.end(), {moments.back().mean, moments.back().variance});
  }
  c.emit_loop("dnnsweep:batch_norm", channels.elements(), uses,
              [=, epsilon = static_cast<float>(op.epsilon)]<class T>(Member me) {
                norm.set_coefficients(me, moments, scale.data<float>(), shift.data<float>(), epsilon);
                norm.apply(me, output.data<T>());
              });
  // Keeping every joined output would make a dense block's memory grow with the square of its depth.
  if (op.inputs.size() > 1) c.drop(out, [norm, &c](Buffer again) { emit_apply(c, norm, again); });
  return [=, &c] { emit_backward(c, op, out, norm); };
}

}  // namespace dnnsweep::onednn
