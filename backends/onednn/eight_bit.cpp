#include "backends/onednn/eight_bit.hpp"

#include "backends/onednn/conv_pass.hpp"
#include "backends/onednn/epilogue.hpp"
#include "backends/onednn/host.hpp"
#include "models/graph/seeded.hpp"

namespace dnnsweep::onednn {
namespace {

bool is_never_negative(const Graph& graph, TensorId id) {
  const auto producer = std::ranges::find(graph.nodes, id, &Node::output);
  if (producer == graph.nodes.end()) return false;
  return std::visit(
      [&]<class Each>(const Each& op) {
        if constexpr (requires { op.activation; }) {
          return op.activation != Activation::none;
        } else if constexpr (std::is_same_v<Each, Pool> || std::is_same_v<Each, GlobalPool> ||
                             std::is_same_v<Each, Concat>) {
          return std::ranges::all_of(operands(op),
                                     [&](TensorId each) { return is_never_negative(graph, each); });
        } else {
          return std::is_same_v<Each, Relu>;
        }
      },
      producer->op);
}

/// Writes some rows of a weight as `factor` times its integers, and their scales.
void seed_int8(const Tensor& tensor, std::int64_t seed, Range rows, int factor, std::int8_t* integers,
               float* scales) {
  const std::int64_t inputs = tensor.size() / tensor.shape[0];
  std::vector<float> values(inputs);
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    const std::span to(integers + row * inputs, inputs);
    fill_values(tensor, seed, row * inputs, values);
    quantise_row(*integer_format(Precision::int8), values, to, {scales + row, 1});
    if (factor == 1) continue;
    for (std::int8_t& integer : to) integer = static_cast<std::int8_t>(integer * factor);
    scales[row] /= static_cast<float>(factor);
  }
}

/// All threads must call this. They generate the values twice, as the one scale depends on all of them.
void seed_fp8(const Tensor& tensor, std::int64_t seed, Thread thread, E4m3* elements, float* scales) {
  const std::int64_t outputs = tensor.shape[0];
  const std::int64_t inputs = tensor.size() / outputs;
  const Range rows = thread.share(outputs);
  std::vector<float> values(inputs);
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    fill_values(tensor, seed, row * inputs, values);
    scales[row] = largest_magnitude(values);
  }
  thread.barrier();
  const float scale = power_of_two_scale(Precision::fp8, *std::max_element(scales, scales + outputs));
  thread.barrier();
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    fill_values(tensor, seed, row * inputs, values);
    convert(values.data(), inputs, elements + row * inputs, 1 / scale);
    scales[row] = scale;
  }
}

bool has_vnni() {
  return has_isa(widest_vectors() == Vectors::avx512 ? dnnl::cpu_isa::avx512_core_vnni
                                                     : dnnl::cpu_isa::avx2_vnni);
}

class EightBitOperands {
 public:
  /// `weight` is its shape for the primitive: [out, in] for a matmul, and four axes for a convolution.
  template <class Operation>
  EightBitOperands(CpuLowering& cpu, const Operation& op, TensorId out, Precision precision, Shape weight)
      : cpu_(cpu),
        precision_(precision),
        input_(op.input),
        weight_(op.weight),
        out_(out),
        shape_(std::move(weight)),
        writes_integers_(precision == Precision::int8 && !op.residual && cpu.only_read_quantised(out)),
        epilogue_(cpu, op, out) {}

  Type input_type() const;
  Type weight_type() const { return precision_ == Precision::fp8 ? Type::f8_e4m3 : Type::s8; }
  Type output_type() const { return writes_integers_ ? Type::s8 : cpu_.type(); }

  /// The scales and the epilogue. `output` is the primitive's view of it.
  dnnl::primitive_attr attributes(const Layout& output) const;
  /// Emits the steps that quantise the operands, and returns the primitive's arguments. `packed` is its
  /// layout of the weight.
  std::vector<Argument> emit_arguments(const Layout& packed) const;

 private:
  bool is_conv() const { return shape_.size() == 4; }
  /// Without VNNI, oneDNN halves the weights of a convolution of signed inputs. Doubled, they stay exact.
  int weight_factor() const { return is_conv() && input_type() == Type::s8 && !has_vnni() ? 2 : 1; }
  Buffer emit_input() const;
  Buffer emit_weights(const Layout& packed, Buffer scales) const;

  CpuLowering& cpu_;
  Precision precision_;
  TensorId input_, weight_, out_;
  Shape shape_;
  bool writes_integers_;  // the primitive quantises its output for the nodes that read it
  Epilogue epilogue_;
};

// The processor multiplies unsigned by signed bytes, so oneDNN is faster on an input that it knows to be
// unsigned. The bytes are the same.
Type EightBitOperands::input_type() const {
  return precision_ == Precision::int8 && is_never_negative(cpu_.graph(), input_) ? Type::u8 : weight_type();
}

dnnl::primitive_attr EightBitOperands::attributes(const Layout& output) const {
  dnnl::primitive_attr made = epilogue_.attributes(output);
  made.set_scales_mask(DNNL_ARG_WEIGHTS, is_conv() ? 1 << 0 : 1 << 1);
  if (writes_integers_) made.set_scales_mask(DNNL_ARG_DST, 0);
  return made;
}

Buffer EightBitOperands::emit_input() const {
  const auto [stored, is_new] = cpu_.eight_bit_values().try_emplace(input_);
  if (!is_new) return stored->second;
  const std::int64_t size = cpu_.graph()[input_].size();
  const Buffer from = cpu_.value(input_);
  const Buffer to = stored->second = cpu_.program().allocate(size);
  cpu_.emit_loop(
      "dnnsweep:quantise", size, {from, to},
      [=, fp8 = precision_ == Precision::fp8, factor = 1 / cpu_.input_scale(input_)]<class T>(Thread thread) {
        const Range mine = thread.share(size, 4 * line_floats);
        const T* x = from.data<T>() + mine.begin;
        if (fp8) return convert(x, mine.size(), to.data<E4m3>() + mine.begin, factor);
        convert(x, mine.size(), to.data<std::int8_t>() + mine.begin, factor);
      });
  return to;
}

Buffer EightBitOperands::emit_weights(const Layout& packed, Buffer scales) const {
  const Tensor& tensor = cpu_.graph()[weight_];
  const Layout logical = row_major(shape_, weight_type());
  const Buffer plain = cpu_.allocate(logical);
  const auto fill = [=, &tensor, seed = cpu_.settings().seed, fp8 = precision_ == Precision::fp8,
                     factor = weight_factor(), input_scale = cpu_.input_scale(input_)](Thread thread) {
    const Range rows = thread.share(tensor.shape[0]);
    auto* of_rows = scales.data<float>();
    fp8 ? seed_fp8(tensor, seed, thread, plain.data<E4m3>(), of_rows)
        : seed_int8(tensor, seed, rows, factor, plain.data<std::int8_t>(), of_rows);
    convert(of_rows + rows.begin, rows.size(), of_rows + rows.begin, input_scale);
  };
  cpu_.emit_in(Phase::setup, "dnnsweep:seed", {plain, scales}, CpuLowering::parallel(tensor.size(), fill));
  const auto pack = [&] {
    return cpu_.reordered(plain, is_conv() ? logical : transposed(logical), packed, true);
  };
  return weight_factor() == 1 ? cpu_.parameters().packed_once(weight_, packed, pack) : pack();
}

std::vector<Argument> EightBitOperands::emit_arguments(const Layout& packed) const {
  Buffer output_scale;
  if (writes_integers_) {
    cpu_.set_value(out_, cpu_.eight_bit_values()[out_] = cpu_.program().allocate(cpu_.graph()[out_].size()));
    output_scale = cpu_.allocate_floats(1);
    cpu_.emit_in(Phase::setup, "dnnsweep:seed", {output_scale},
                 CpuLowering::filling(output_scale, cpu_.input_scale(out_)));
  }
  const Buffer scales = cpu_.allocate_floats(cpu_.shape(weight_)[0]);  // times the input's
  const Buffer weights = emit_weights(packed, scales);
  std::vector<Argument> arguments = epilogue_.arguments(emit_input(), weights);
  arguments.insert(arguments.end(), {{weight_scales_role, scales}, {output_scale_role, output_scale}});
  return arguments;
}

}  // namespace

bool runs_dense_as_conv(Precision precision) {
  return precision == Precision::int8 && widest_vectors() == Vectors::avx2 && !has_vnni();
}

void emit_eight_bit_conv(CpuLowering& cpu, const Conv& op, TensorId out, Precision precision,
                         const ConvShapes& shapes) {
  const EightBitOperands operands(cpu, op, out, precision, shapes.filter);
  const auto describe = [&](const ConvShapes& s) {
    const Layout output(s.output, operands.output_type(), Tag::nhwc);
    return dnnl::convolution_forward::primitive_desc(
        engine(), cpu.forward(), dnnl::algorithm::convolution_direct,
        Layout(s.input, operands.input_type(), Tag::nhwc), Layout(s.filter, operands.weight_type(), Tag::any),
        op.bias ? row_major(cpu.shape(*op.bias)) : Layout(), output, s.strides, s.padding_before,
        s.padding_after, operands.attributes(output));
  };
  const ConvPass forward(describe, DNNL_ARG_WEIGHTS, shapes, split_output(shapes, task_count()));
  forward.emit(cpu, operands.emit_arguments(forward.weights()));
}

void emit_eight_bit_dense(CpuLowering& cpu, const Dense& op, TensorId out, Precision precision) {
  const std::int64_t rows = cpu.graph()[out].rows();
  const std::int64_t outputs = cpu.shape(op.weight)[0];
  const std::int64_t inputs = cpu.shape(op.weight)[1];
  if (runs_dense_as_conv(precision)) {
    const Conv conv{.input = op.input,
                    .weight = op.weight,
                    .bias = op.bias,
                    .residual = op.residual,
                    .activation = op.activation};
    const ConvShapes shapes{
        {1, inputs, 1, rows}, {1, outputs, 1, rows}, {outputs, inputs, 1, 1}, {1, 1}, {0, 0}, {0, 0}};
    return emit_eight_bit_conv(cpu, conv, out, precision, shapes);
  }
  const EightBitOperands operands(cpu, op, out, precision, {outputs, inputs});
  const Layout output = matrix(rows, outputs, operands.output_type());
  const dnnl::matmul::primitive_desc forward(engine(), matrix(rows, inputs, operands.input_type()),
                                             Layout({inputs, outputs}, operands.weight_type(), Tag::any),
                                             op.bias ? matrix(1, outputs, Type::f32) : Layout(), output,
                                             operands.attributes(output));
  cpu.emit_primitive(forward, operands.emit_arguments(forward.weights_desc()));
}

}  // namespace dnnsweep::onednn
