// Training keeps a weight as [in][out], which all three matmuls read or write without a reorder. Inference
// packs it in oneDNN's preferred layout.
#include "backends/onednn/eight_bit.hpp"
#include "backends/onednn/epilogue.hpp"
#include "backends/onednn/packed.hpp"
#include "backends/onednn/weight_only.hpp"

namespace dnnsweep::onednn {

template <>
Backward lower(CpuLowering& cpu, const Dense& op, TensorId out) {
  if (const auto precision = cpu.quantises(op)) {
    (quantises_inputs(*precision) ? emit_eight_bit_dense : emit_weight_only)(cpu, op, out, *precision);
    return {};
  }
  const Shape weight{cpu.shape(op.weight)[0], cpu.shape(op.weight)[1]};  // [out, in]
  const std::int64_t rows = cpu.graph()[out].size() / weight[0];
  const Layout input = matrix(rows, weight[1], cpu.type());
  const Layout output = matrix(rows, weight[0], cpu.type());
  const Layout master =
      cpu.parameters().declare(op.weight, {row_major(weight), {weight, Type::f32, Tag::ba}}).master;

  const Epilogue epilogue(cpu, op, out);
  const Layout stored =
      cpu.settings().training() ? retyped(master, cpu.type()) : packed(rows, weight, cpu.type());
  const Matrix weights{stored, cpu.parameters().as(op.weight, stored)};
  const Matmul full({input, cpu.value(op.input)}, weights.transposed(), {output, cpu.value(out)}, false);
  if (cpu.settings().training() && (!full.tiles().empty() || full.sgemm_is_faster())) {
    epilogue.emit_forward(full);
  } else {
    const dnnl::matmul::primitive_desc forward(engine(), input, transposed(stored),
                                               op.bias ? matrix(1, weight[0], Type::f32) : Layout(), output,
                                               epilogue.attributes(output));
    cpu.emit_primitive(forward, epilogue.arguments(cpu.value(op.input), weights.buffer));
  }

  return [=, &cpu] {
    const Matrix gradient{output, epilogue.emit_backward()};
    if (cpu.graph().takes_gradient(op.input)) {
      const Buffer partial = cpu.partial_gradient(op.input);
      const Buffer term = partial ? partial : cpu.allocate(input);
      emit_matmul(cpu, gradient, weights, {input, term}, term == partial);
      if (term != partial) cpu.add_gradient(op.input, term);
    }
    const Buffer weight_gradient = cpu.allocate(master);
    emit_matmul(cpu, gradient.transposed(), {input, cpu.saved(op.input)}, {master, weight_gradient}, false);
    cpu.parameters().add_gradient(op.weight, weight_gradient);
    epilogue.finish_backward(gradient.buffer);
  };
}

}  // namespace dnnsweep::onednn
