#include "backends/onednn/eight_bit.hpp"

#include "backends/onednn/conv_pass.hpp"
#include "backends/onednn/eight_bit_operands.hpp"
#include "backends/onednn/epilogue.hpp"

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

/// The 8-bit forms of tensors that the steps emitted so far write.
struct EightBitValues : std::map<TensorId, Buffer> {};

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
  Type weight_type() const { return eight_bit_type(precision_); }
  Type output_type() const { return writes_integers_ ? Type::s8 : cpu_.type(); }

  /// The scales and the epilogue. `output` is the primitive's view of it.
  dnnl::primitive_attr attributes(const Layout& output) const;
  /// Emits the steps that quantise the operands, and returns the primitive's arguments. `packed` is its
  /// layout of the weight.
  std::vector<Argument> emit_arguments(const Layout& packed) const;

 private:
  bool is_conv() const { return shape_.size() == 4; }
  int weight_factor() const { return is_conv() ? conv_weight_factor(input_type()) : 1; }
  Buffer emit_input() const;
  Buffer emit_weights(const Layout& packed, const EightBitWeight& weight) const;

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
  Buffer& stored = cpu_.shared<EightBitValues>()[input_];
  if (!stored) {
    stored = emit_quantised(cpu_, cpu_.value(input_), cpu_.graph()[input_].size(), precision_,
                            cpu_.input_scale(input_));
  }
  return stored;
}

Buffer EightBitOperands::emit_weights(const Layout& packed, const EightBitWeight& weight) const {
  const Layout logical = row_major(shape_, weight_type());
  const Buffer plain = cpu_.allocate(logical);
  const auto fill = [=, outputs = shape_[0]](Thread thread) {
    const Range rows = thread.share(outputs);
    weight.write(rows, plain.data<std::byte>() + plain.bytes() / outputs * rows.begin);
  };
  cpu_.emit_in(Phase::setup, "dnnsweep:seed", {plain, weight.scales(), weight.common_scale()},
               CpuLowering::parallel(plain.bytes(), fill));
  const auto pack = [&] {
    return cpu_.reordered(plain, is_conv() ? logical : transposed(logical), packed, true);
  };
  return weight_factor() == 1 ? cpu_.parameters().packed_once(weight_, packed, pack) : pack();
}

std::vector<Argument> EightBitOperands::emit_arguments(const Layout& packed) const {
  Buffer output_scale;
  if (writes_integers_) {
    cpu_.set_value(out_,
                   cpu_.shared<EightBitValues>()[out_] = cpu_.program().allocate(cpu_.graph()[out_].size()));
    output_scale = cpu_.allocate_floats(1);
    cpu_.emit_in(Phase::setup, "dnnsweep:seed", {output_scale},
                 CpuLowering::filling(output_scale, cpu_.input_scale(out_)));
  }
  const EightBitWeight weight(cpu_, weight_, precision_, cpu_.input_scale(input_), weight_factor());
  const Buffer weights = emit_weights(packed, weight);
  std::vector<Argument> arguments = epilogue_.arguments(emit_input(), weights);
  arguments.insert(arguments.end(),
                   {{weight_scales_role, weight.scales()}, {output_scale_role, output_scale}});
  return arguments;
}

}  // namespace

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
