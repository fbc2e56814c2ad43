// cuDNN 9.19 has no precompiled convolution for fp8, and none for int8 on tensor cores that takes a scale for
// each output. It compiles a kernel for every shape, so 1 x 1 convolutions are cuBLASLt's matmuls instead.
#include "backends/cudnn/eight_bit.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "backends/cudnn/conv.hpp"
#include "backends/cudnn/elementwise.hpp"
#include "backends/cudnn/kernels/quantise.hpp"

namespace dnnsweep::cudnn {
namespace {

/// A tensor in int8 or fp8. For a weight, `largest` has the magnitudes that its scales derive from.
struct EightBitValues {
  Buffer elements;
  Buffer largest = {};
};
/// The 8-bit forms of tensors that the steps emitted so far write.
using EightBitTensors = std::map<TensorId, EightBitValues>;

/// The quantised operands of a node. The input's channels and the weight's outputs are padded with zeros to
/// multiples of 16, which tensor cores need.
struct Operands {
  Array input, weight;
  Index channels = 0;
  Index outputs = 0;
  Buffer scales;  // fp32 [outputs]: the weight's times the input's
};

constexpr auto& padded = eight_bit_padded;

void note_any_padding(GpuLowering& gpu, Index outputs, Index channels) {
  if (padded(outputs) != outputs || padded(channels) != channels)
    gpu.note("8-bit operands are padded with zeros to multiples of 16");
}

/// The output of a weight that each stored row holds, or -1 for padding. Empty if they keep their order.
using SourceRows = std::vector<std::int32_t>;

/// The scale of each output of a weight, times `factor`, from the largest magnitude of each.
Buffer upload_scales(GpuLowering& gpu, Buffer largest, Precision precision, float factor,
                     const SourceRows& sources = {}) {
  const Index outputs = largest.bytes() / bytes_of(Type::fp32);
  const auto make = [=, &device = gpu.device()] {
    std::vector<float> scales = device.download<float>(largest.data(), outputs);
    const float of_all = power_of_two_scale(precision, std::ranges::max(scales));
    const std::optional<IntegerFormat> format = integer_format(precision);
    for (float& each : scales) each = factor * (format ? integer_scale(*format, each) : of_all);
    scales.resize(padded(outputs));
    if (sources.empty()) return scales;
    std::vector<float> rearranged;
    for (const std::int32_t row : sources) rearranged.push_back(row < 0 ? 0 : scales[row]);
    return rearranged;
  };
  return gpu.upload<float>(sources.empty() ? padded(outputs) : std::ssize(sources), make, largest);
}

struct UnquantisedWeights {
  Array largest;
};

/// Room for a weight in fp32, which all weights share. Were it freed after each, the 8-bit ones would split
/// it.
Array unquantised_weight(GpuLowering& gpu, Index size) {
  Array& room = gpu.shared<UnquantisedWeights>().largest;
  if (room.buffer.bytes() / bytes_of(Type::fp32) < size) room = gpu.allocate(size, Type::fp32);
  return room.slice(0, size);
}

EightBitValues emit_weight(GpuLowering& gpu, TensorId id, Precision precision, Type type,
                           const SourceRows& sources = {}) {
  const Index outputs = gpu.graph()[id].shape[0], size = gpu.graph()[id].size();
  const Grid grid = gpu.grid(id);
  const Index taps = grid.rows / outputs;
  const Grid stored{sources.empty() ? padded(outputs) * taps : std::ssize(sources), padded(grid.columns)};
  const Array values = unquantised_weight(gpu, size);
  const EightBitValues weight{gpu.allocate(product({stored.rows, stored.columns}), type).buffer,
                              gpu.allocate(outputs, Type::fp32).buffer};
  gpu.emit_seeded(id, 0, values);
  gpu.launch_in<LargestMagnitudes>(Phase::setup, values, Grid{outputs, size / outputs}, weight.largest);
  gpu.launch_in<Quantise>(Phase::setup, values, grid, weight.elements, stored, type, 1.0F,
                          upload_scales(gpu, weight.largest, precision, 1), taps,
                          sources.empty() ? Buffer() : gpu.upload(sources));
  return weight;
}

EightBitValues emit_input(GpuLowering& gpu, TensorId id, Type type) {
  const Grid grid = gpu.grid(id), stored{grid.rows, padded(grid.columns)};
  const Buffer elements = gpu.allocate(product({stored.rows, stored.columns}), type).buffer;
  gpu.launch<Quantise>(gpu.value(id), grid, elements, stored, type, 1 / gpu.input_scale(id));
  return {elements};
}

Operands emit_operands(GpuLowering& gpu, TensorId input, TensorId weight, Precision precision) {
  const Type type = gpu.eight_bit_type();
  auto& known = gpu.shared<EightBitTensors>();
  if (!known.contains(weight)) known[weight] = emit_weight(gpu, weight, precision, type);
  if (!known.contains(input)) known[input] = emit_input(gpu, input, type);
  const Shape& shape = gpu.graph()[weight].shape;
  note_any_padding(gpu, shape[0], shape[1]);
  return {{known[input].elements, type},
          {known[weight].elements, type},
          padded(shape[1]),
          padded(shape[0]),
          upload_scales(gpu, known[weight].largest, precision, gpu.input_scale(input))};
}

/// The forms in which a node writes its output: in the case's type, in 8 bits, or both.
struct Forms {
  bool floats = true;
  bool eight_bits = false;
};

/// Writing 8 bits saves the readers a pass. An inspected output is quantised from the floats that are shown.
Forms useful_forms(const GpuLowering& gpu, TensorId output) {
  const Index columns = gpu.grid(output).columns;
  if (gpu.inspecting() || padded(columns) != columns) return {};
  return {!gpu.only_read_quantised(output), gpu.is_read_quantised(output)};
}

/// The buffers of those forms. One that is not written is null.
struct Output {
  Output(GpuLowering& gpu, TensorId output, Forms forms) : id(output) {
    if (forms.floats) floats = gpu.value(id);
    if (!forms.eight_bits) return;
    eight_bits = gpu.program().allocate(gpu.graph()[id].size());
    inverse_scale = 1 / gpu.input_scale(id);
  }

  /// Tells later nodes that a step has written them.
  void publish(GpuLowering& gpu) const {
    if (eight_bits) gpu.shared<EightBitTensors>()[id] = {eight_bits};
    if (!floats) gpu.set_value(id, eight_bits);
  }

  TensorId id;
  Buffer floats, eight_bits;
  float inverse_scale = 1;
};

/// `scales` is null if the sums are scaled already.
template <class Operation>
void emit_dequantising(GpuLowering& gpu, const Operation& op, TensorId output, Array sums, Buffer scales) {
  const Grid grid = gpu.grid(output);
  const Output y(gpu, output, useful_forms(gpu, output));
  gpu.launch<Dequantise>(sums, padded(grid.columns), scales,
                         op.bias ? gpu.parameters().master(*op.bias) : Buffer(), gpu.operand(op.residual),
                         y.floats, op.activation, grid, y.eight_bits, gpu.eight_bit_type(), y.inverse_scale);
  y.publish(gpu);
}

/// An fp8 matmul with its scale and epilogue, which writes one form. `matmul` has its two operands.
template <class Operation>
bool try_fused_matmul(GpuLowering& gpu, const Operation& op, TensorId output, Matmul matmul) {
  matmul.addend = gpu.operand(op.residual);
  matmul.bias = gpu.parameters().weights(op.bias);
  matmul.relu = op.activation == Activation::relu;
  const Activation unfused = matmul.relu ? Activation::none : op.activation;
  if (!useful_forms(gpu, output).floats && unfused == Activation::none) {
    const Output y(gpu, output, {.floats = false, .eight_bits = true});
    Matmul quantising = matmul;
    quantising.out = {{y.eight_bits, gpu.eight_bit_type()}, gpu.grid(output)};
    quantising.out_scale = gpu.upload({y.inverse_scale});
    if (try_matmul(gpu, quantising)) {
      y.publish(gpu);
      return true;
    }
  }
  matmul.out = {{gpu.value(output), gpu.type()}, gpu.grid(output)};
  if (!try_matmul(gpu, matmul)) return false;
  emit_epilogue(gpu, output, {}, {}, unfused);
  return true;
}

/// The input has one row for each of the output's. cuBLASLt has an epilogue for fp8. For int8 it has none,
/// and writes the int32 sums.
template <class Operation>
void emit_as_matmul(GpuLowering& gpu, const Operation& op, TensorId output, const Operands& operands) {
  const Type summed = sum_type_of(operands.input.type);
  const Grid grid = gpu.grid(output), of_sums{grid.rows, operands.outputs};
  const Matrix x{operands.input, {grid.rows, operands.channels}};
  const Matrix w = Matrix{operands.weight, {operands.outputs, operands.channels}}.transposed();
  if (summed == Type::fp32 && of_sums == grid) {
    if (try_fused_matmul(gpu, op, output, {.left = x, .right = w, .out = {}, .scale = operands.scales}))
      return;
    gpu.note(std::is_same_v<Operation, Dense> ? "a dense layer's epilogue is not fused"
                                              : "a convolution's epilogue is not fused");
  }
  const Array sums = gpu.allocate(product({of_sums.rows, of_sums.columns}), summed);
  emit_matmul(gpu, {x, w, {sums, of_sums}});
  emit_dequantising(gpu, op, output, sums, operands.scales);
}

/// The input's pixels that a 1 x 1 convolution with a stride reads.
Array emit_subsampled(GpuLowering& gpu, const Conv& op, TensorId output, const Operands& operands) {
  const Shape &x = gpu.graph()[op.input].shape, &y = gpu.graph()[output].shape;
  const Array pixels = gpu.allocate(product({gpu.grid(output).rows, operands.channels}), operands.input.type);
  gpu.launch<Subsample>(operands.input.buffer, pixels.buffer, x[0], operands.channels / Index{sizeof(uint4)},
                        Grid{x[2], x[3]}, Grid{y[2], y[3]}, op.stride);
  return pixels;
}

/// A convolution and its scales in one graph of cuDNN, which each method completes in another way.
class ScaledConv {
 public:
  ScaledConv(GpuLowering& gpu, const Conv& op, TensorId output, const Operands& operands)
      : gpu_(gpu),
        op_(op),
        output_(output),
        type_(operands.input.type),
        graph_(gpu, "conv_8_bit"),
        buffers_{operands.input.buffer, operands.weight.buffer, operands.scales} {
    Shape x = gpu.graph()[op.input].shape, w = gpu.graph()[op.weight].shape, y = gpu.graph()[output].shape;
    x[1] = w[1] = operands.channels;
    y[1] = w[0] = operands.outputs;
    y_ = Layout::channels_last(y);
    const cudnnDataType_t summed = data_type(sum_type_of(type_));
    const Value input = graph_.operand(Layout::channels_last(x), type_);
    const Value weight = graph_.operand(Layout::channels_last(w), type_);
    const Value scales = graph_.operand(per_channel(), Type::fp32);
    factors_ = {graph_.intermediate(y_, summed), scales};
    graph_.add(conv_forward_operation(op, input, weight, factors_[0], summed));
  }

  /// With the whole epilogue.
  bool try_fused(Forms forms) {
    std::vector<std::function<Value(const Value&, const EngineGraph::Out&)>> stages;
    const auto then = [&](cudnnPointwiseMode_t mode, const Value& other) {
      stages.emplace_back(
          [=, this](const Value& x, const auto& out) { return graph_.pointwise(mode, {x, other}, out); });
    };
    then(CUDNN_POINTWISE_MUL, factors_[1]);
    if (op_.bias) then(CUDNN_POINTWISE_ADD, operand(per_channel(), {gpu_.parameters().master(*op_.bias)}));
    if (op_.residual) then(CUDNN_POINTWISE_ADD, operand(y_, {gpu_.value(*op_.residual), gpu_.type()}));
    if (op_.activation != Activation::none) {
      stages.emplace_back([this](const Value& x, const auto& out) {
        return graph_.activate(op_.activation, x, out ? *out : graph_.intermediate(y_));
      });
    }

    const Output y(gpu_, output_, forms);
    const EngineGraph::Out floats =
        y.floats ? std::optional(operand(y_, {y.floats, gpu_.type()})) : std::nullopt;
    Value x = factors_[0];
    for (const auto& stage : stages) x = stage(x, &stage == &stages.back() ? floats : std::nullopt);
    if (y.eight_bits) {
      // The scale is an operand, so that layers of one shape share a plan.
      const Value scale = operand(Layout::channels_last({1, 1, 1, 1}), {gpu_.upload({y.inverse_scale})});
      graph_.pointwise(CUDNN_POINTWISE_MUL, {x, scale}, operand(y_, {y.eight_bits, type_}));
    }
    const std::optional<Plan> plan = graph_.plan(Search::recommended);
    if (!plan) return false;
    gpu_.emit_plan(*plan, buffers_);
    y.publish(gpu_);
    return true;
  }

  /// Writes fp32, and leaves the epilogue and the cropping to a kernel of ours.
  void emit_unfused() {
    const Array scaled = gpu_.allocate(y_.span(), Type::fp32);
    graph_.pointwise(CUDNN_POINTWISE_MUL, factors_, operand(y_, scaled));
    const std::optional<Plan> plan = graph_.plan(Search::any);
    if (!plan) {
      throw CaseError(Status::unsupported,
                      fmt::format("cuDNN has no engine for an 8-bit convolution to {}: {}", y_.sizes,
                                  gpu_.tuner().refusal()));
    }
    gpu_.emit_plan(*plan, buffers_);
    emit_dequantising(gpu_, op_, output_, scaled, {});
    gpu_.note("a convolution's epilogue is not fused");
  }

 private:
  Layout per_channel() const { return Layout::channels_last({1, y_.sizes[1], 1, 1}); }
  Value operand(const Layout& layout, Array array) {
    buffers_.push_back(array.buffer);
    return graph_.operand(layout, array.type);
  }

  GpuLowering& gpu_;
  Conv op_;
  TensorId output_;
  Type type_;  // of the 8-bit tensors
  EngineGraph graph_;
  std::vector<Buffer> buffers_;  // of the graph's operands
  Layout y_;
  std::vector<Value> factors_;  // the sums and their scales
};

}  // namespace

Result allocate_result(GpuLowering& gpu, TensorId output) {
  const Forms forms = useful_forms(gpu, output);
  if (forms.floats) return {{gpu.value(output), gpu.type()}};
  const Output y(gpu, output, forms);
  y.publish(gpu);
  return {{y.eight_bits, gpu.eight_bit_type()}, y.inverse_scale};
}

void emit_largest_of(GpuLowering& gpu, Buffer values, Grid grid, Buffer result) {
  const Array of_rows = gpu.allocate(grid.rows, Type::fp32);
  gpu.launch<LargestMagnitudes>(values, grid, of_rows.buffer);
  gpu.launch<LargestMagnitudes>(of_rows, Grid{1, grid.rows}, result);
}

void GpuLowering::emit_largest_magnitude(TensorId id, Buffer result) {
  emit_largest_of(*this, value(id), grid(id), result);
}

ScaledWeight emit_eight_bit_matrices(GpuLowering& gpu, MatmulOperands ids, Precision precision, Index rows,
                                     std::span<const std::int32_t> order) {
  if (gpu.grid(ids.weight).rows > INT32_MAX)
    throw CaseError(Status::unsupported, "an 8-bit weight has 2^31 rows or more");
  SourceRows sources;
  for (const std::int32_t matrix : order) {
    for (Index row = 0; row < padded(rows); ++row)
      sources.push_back(row < rows ? static_cast<std::int32_t>(matrix * rows + row) : -1);
  }
  note_any_padding(gpu, rows, gpu.grid(ids.weight).columns);
  const EightBitValues weight = emit_weight(gpu, ids.weight, precision, gpu.eight_bit_type(), sources);
  return {{weight.elements, gpu.eight_bit_type()},
          upload_scales(gpu, weight.largest, precision, gpu.input_scale(ids.input), sources)};
}

void emit_eight_bit_batch(GpuLowering& gpu, Matmul matmul, Buffer scales) {
  const Type summed = sum_type_of(matmul.left.array.type);
  if (summed == Type::fp32) {
    matmul.scale = scales;
    return emit_batched_matmul(gpu, matmul);
  }
  const Matrix y = matmul.out;
  const Grid grid{matmul.batch * y.grid.rows, y.grid.columns};
  matmul.out.array = gpu.allocate(product({grid.rows, grid.columns}), summed);
  emit_batched_matmul(gpu, matmul);
  gpu.launch<Dequantise>(matmul.out.array, grid.columns, scales, Buffer(), Buffer(), y.array,
                         Activation::none, grid, Buffer(), gpu.eight_bit_type(), 1.0F, y.grid.rows);
}

void emit_eight_bit(GpuLowering& gpu, const Dense& op, TensorId output, Precision precision) {
  emit_as_matmul(gpu, op, output, emit_operands(gpu, op.input, op.weight, precision));
}

void emit_eight_bit(GpuLowering& gpu, const Conv& op, TensorId output, Precision precision) {
  Operands operands = emit_operands(gpu, op.input, op.weight, precision);
  if (is_pointwise(gpu.graph(), op)) {
    if (op.stride > 1) operands.input = emit_subsampled(gpu, op, output, operands);
    return emit_as_matmul(gpu, op, output, operands);
  }
  const auto conv = [&] { return ScaledConv(gpu, op, output, operands); };
  if (operands.outputs == gpu.grid(output).columns) {
    if (const Forms forms = useful_forms(gpu, output); forms.eight_bits && conv().try_fused(forms)) return;
    if (conv().try_fused({})) return;
  }
  conv().emit_unfused();
}

}  // namespace dnnsweep::cudnn
