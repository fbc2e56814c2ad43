// The rotation is done in place where nothing else reads its input. Its backward pass is the rotation by the
// opposite angle.
#include "backends/onednn/rms_norm.hpp"

namespace dnnsweep::onednn {
namespace {

/// For each position, the cosines of its size / 2 angles and then their sines. Setup computes them in double
/// precision and stores them in fp32, once for all layers.
Buffer rotary_table(CpuLowering& cpu, std::int64_t first_position, std::int64_t length, std::int64_t size) {
  struct Tables : std::map<Shape, Buffer> {};
  Buffer& table = cpu.shared<Tables>()[{first_position, length, size}];
  if (table) return table;
  table = cpu.allocate_floats(length * size);
  const auto fill = [=](Thread thread) {
    const Range mine = thread.share(length);
    for (std::int64_t j = 0; j < size / 2; ++j) {
      const double frequency =
          std::pow(Rotary::base, -2 * static_cast<double>(j) / static_cast<double>(size));
      for (std::int64_t row = mine.begin; row < mine.end; ++row) {
        const double angle = static_cast<double>(first_position + row) * frequency;
        table.data<float>()[row * size + j] = static_cast<float>(std::cos(angle));
        table.data<float>()[row * size + size / 2 + j] = static_cast<float>(std::sin(angle));
      }
    }
  };
  cpu.emit_in(Phase::setup, "dnnsweep:rotary_table", {table}, CpuLowering::parallel(length * size, fill));
  return table;
}

struct Rotation {
  Buffer table;
  std::int64_t length = 0;
  std::int64_t size = 0;  // of a head
  std::int64_t query_heads = 0;
  std::int64_t kv_heads = 0;
  RowNorm query_norm = {}, key_norm = {};

  std::int64_t rotated_heads() const { return query_heads + kv_heads; }
  std::int64_t offset(std::int64_t token, std::int64_t head) const {
    return (token * (query_heads + 2 * kv_heads) + head) * size;
  }
  const float* angles(std::int64_t token) const { return table.data<float>() + token % length * size; }
  const RowNorm& norm_of(std::int64_t head) const { return head < query_heads ? query_norm : key_norm; }

  /// Rotates a head whose element j is read(j), with the sines times `sign`. It may read from `to`.
  template <class T, class Read>
  void rotate(const Read& read, const float* cosines, float sign, T* to) const {
    const std::int64_t half = size / 2;
#pragma omp simd
    for (std::int64_t j = 0; j < half; ++j) {
      const float a = read(j);
      const float b = read(half + j);
      const float cosine = cosines[j];
      const float sine = sign * cosines[half + j];
      store(to[j], a * cosine - b * sine);
      store(to[half + j], b * cosine + a * sine);
    }
  }

  template <class T>
  void forward(const T* input, std::int64_t token, T* output) const {
    const float* cosines = angles(token);
    for (std::int64_t head = 0; head < rotated_heads(); ++head) {
      const T* x = input + offset(token, head);
      T* y = output + offset(token, head);
      if (const float* scale = norm_of(head).scale.data<float>()) {
        const float factor = norm_of(head).factor(x);
        rotate([=](std::int64_t j) { return load(x[j]) * factor * scale[j]; }, cosines, 1, y);
      } else {
        rotate([=](std::int64_t j) { return load(x[j]); }, cosines, 1, y);
      }
    }
    const std::int64_t values = offset(token, rotated_heads());
    if (output != input) std::copy_n(input + values, kv_heads * size, output + values);
  }

  /// In place. Without norms, `input` and the scales' gradients are null.
  template <class T>
  void backward(const T* input, std::int64_t token, T* gradient, float* of_query_scale,
                float* of_key_scale) const {
    const float* cosines = angles(token);
    for (std::int64_t head = 0; head < rotated_heads(); ++head) {
      T* g = gradient + offset(token, head);
      rotate([=](std::int64_t j) { return load(g[j]); }, cosines, -1, g);
      if (!input) continue;
      const RowNorm& norm = norm_of(head);
      norm.backward<false>(input + offset(token, head), g, g,
                           head < query_heads ? of_query_scale : of_key_scale);
    }
  }
};

void emit_backward(CpuLowering& cpu, const Rotary& op, const Rotation& rotation, Buffer gradient) {
  const Tensor& tensor = cpu.graph()[op.input];
  const std::int64_t tokens = tensor.rows();
  if (!op.query_scale) {
    cpu.emit_loop("dnnsweep:rotary", tensor.size(), {gradient, rotation.table}, [=]<class T>(Thread thread) {
      const Range mine = thread.share(tokens);
      for (std::int64_t token = mine.begin; token < mine.end; ++token)
        rotation.backward<T>(nullptr, token, gradient.data<T>(), nullptr, nullptr);
    });
    return;
  }
  const Buffer saved = cpu.saved(op.input);
  const ScaleGradient of_query_scale(cpu, rotation.size);
  const ScaleGradient of_key_scale(cpu, rotation.size);
  cpu.emit_loop(
      "dnnsweep:rotary", tensor.size(),
      {saved, gradient, rotation.table, rotation.query_norm.scale, rotation.key_norm.scale,
       of_query_scale.total, of_query_scale.sums.buffer, of_key_scale.total, of_key_scale.sums.buffer},
      [=]<class T>(Thread thread) {
        float* query_sums = of_query_scale.begin(thread);
        float* key_sums = of_key_scale.begin(thread);
        const Range mine = thread.share(tokens);
        for (std::int64_t token = mine.begin; token < mine.end; ++token)
          rotation.backward<T>(saved.data<T>(), token, gradient.data<T>(), query_sums, key_sums);
        of_query_scale.finish(thread);
        of_key_scale.finish(thread);
      });
  cpu.parameters().add_gradient(*op.query_scale, of_query_scale.total);
  cpu.parameters().add_gradient(*op.key_scale, of_key_scale.total);
}

}  // namespace

template <>
Backward lower(CpuLowering& cpu, const Rotary& op, TensorId out) {
  const std::int64_t tokens = cpu.graph()[out].rows();
  const std::int64_t length = cpu.shape(out)[1];
  const std::int64_t size = op.head_size(cpu.graph().tensors);
  const auto norm_with = [&](std::optional<TensorId> scale) {
    return RowNorm{scale ? cpu.parameters().in_fp32(*scale) : Buffer(), size, static_cast<float>(op.epsilon)};
  };
  const Rotation rotation{.table = rotary_table(cpu, op.first_position, length, size),
                          .length = length,
                          .size = size,
                          .query_heads = op.heads,
                          .kv_heads = op.kv_heads,
                          .query_norm = norm_with(op.query_scale),
                          .key_norm = norm_with(op.key_scale)};
  const Buffer input = cpu.value(op.input);
  const bool backward_reads_input = cpu.settings().training() && op.query_scale;
  if (!backward_reads_input && cpu.may_overwrite(op.input)) cpu.set_value(out, input);
  const Buffer output = cpu.value(out);
  cpu.emit_loop("dnnsweep:rotary", cpu.graph()[out].size(),
                {input, output, rotation.table, rotation.query_norm.scale, rotation.key_norm.scale},
                [=]<class T>(Thread thread) {
                  const Range mine = thread.share(tokens);
                  for (std::int64_t token = mine.begin; token < mine.end; ++token)
                    rotation.forward<T>(input.data<T>(), token, output.data<T>());
                });

  return [=, &cpu] {
    const Buffer gradient = cpu.gradient(out);
    emit_backward(cpu, op, rotation, gradient);
    cpu.add_gradient(op.input, gradient);
  };
}

}  // namespace dnnsweep::onednn
