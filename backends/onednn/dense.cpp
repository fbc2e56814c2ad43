// Training keeps a weight as [in][out], which all three matmuls can read or write without a reorder.
// Inference packs it once.
#include "backends/onednn/dense.hpp"

#include "backends/onednn/eight_bit.hpp"
#include "backends/onednn/epilogue.hpp"
#include "backends/onednn/packed.hpp"
#include "backends/onednn/strided_pixels.hpp"
#include "backends/onednn/weight_only.hpp"

namespace dnnsweep::onednn {

Backward lower_dense(CpuLowering& cpu, const Dense& op, TensorId out, std::int64_t stride) {
  const bool strided = stride > 1;
  const StridedPixels pixels{op.input, stride};
  const Buffer source = strided ? pixels.gather(cpu, cpu.value(op.input)) : cpu.value(op.input);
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
  const Matmul full({input, source}, weights.transposed(), {output, cpu.value(out)}, false);
  const MatmulPlan plan = cpu.settings().training() ? full.plan() : MatmulPlan();
  const bool streams = !cpu.settings().training() && streams_unpacked(rows, weight, cpu.type());
  if (streams || plan.kernel == MatmulKernel::sgemm || !plan.tiles.empty()) {
    epilogue.emit_forward(full);
  } else {
    Matrix right = weights.transposed();
    if (plan.kernel == MatmulKernel::packed_primitive) right = repacked(cpu, right, rows);
    const dnnl::matmul::primitive_desc forward(engine(), input, right.layout,
                                               op.bias ? matrix(1, weight[0], Type::f32) : Layout(), output,
                                               epilogue.attributes(output));
    cpu.emit_primitive(forward, epilogue.arguments(source, right.buffer));
  }

  return [=, &cpu] {
    const Matrix gradient{output, epilogue.emit_backward()};
    if (cpu.graph().takes_gradient(op.input)) {
      const Buffer partial = strided ? Buffer() : cpu.partial_gradient(op.input);
      const Buffer term = partial ? partial : cpu.allocate(input);
      emit_matmul(cpu, gradient, weights, {input, term}, term == partial);
      if (strided) {
        pixels.scatter(cpu, term);
      } else if (term != partial) {
        cpu.add_gradient(op.input, term);
      }
    }
    const Buffer weight_gradient = cpu.allocate(master);
    emit_matmul(cpu, gradient.transposed(), {input, strided ? source : cpu.saved(op.input)},
                {master, weight_gradient}, false);
    cpu.parameters().add_gradient(op.weight, weight_gradient);
    epilogue.finish_backward(gradient.buffer);
  };
}

template <>
Backward lower(CpuLowering& cpu, const Dense& op, TensorId out) {
  const auto precision = cpu.quantises(op);
  if (!precision) return lower_dense(cpu, op, out);
  (quantises_inputs(*precision) ? emit_eight_bit_dense : emit_weight_only)(cpu, op, out, *precision);
  return {};
}

}  // namespace dnnsweep::onednn
