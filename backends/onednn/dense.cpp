// Training keeps a weight as [in][out], which all three products read or write where it lies. Inference packs
// it as oneDNN likes best.
#include "backends/onednn/epilogue.hpp"

namespace dnnsweep::onednn {
namespace {

/// The layout that oneDNN likes best for a weight [out, in]. For a single row it would leave the weight
/// unpacked, which streams from memory a tenth slower, so it is asked about a few.
Layout packed(std::int64_t rows, const Shape& weight, Type type) {
  rows = std::max<std::int64_t>(rows, 4);
  const Layout any({weight[1], weight[0]}, type, Tag::any);
  return transposed(dnnl::matmul::primitive_desc(engine(), matrix(rows, weight[1], type), any,
                                                 matrix(rows, weight[0], type), attributes())
                        .weights_desc());
}

}  // namespace

template <>
Backward lower(Compiler& c, const Dense& op, TensorId out) {
  const Shape weight{c.shape(op.weight)[0], c.shape(op.weight)[1]};  // [out, in]
  const std::int64_t rows = c.graph()[out].size() / weight[0];
  const Layout input = matrix(rows, weight[1], c.type());
  const Layout output = matrix(rows, weight[0], c.type());
  const Layout master =
      c.parameters().declare(op.weight, {row_major(weight), {weight, Type::f32, Tag::ba}}).master;

  const Epilogue epilogue(c, op, out);
  const Layout stored = c.settings().training() ? retyped(master, c.type()) : packed(rows, weight, c.type());
  const Matrix weights{stored, c.parameters().as(op.weight, stored)};
  const Product whole({input, c.value(op.input)}, weights.transposed(), {output, c.value(out)}, false);
  if (c.settings().training() && !whole.tiles().empty()) {
    epilogue.emit_forward(whole);
  } else {
    const dnnl::matmul::primitive_desc forward(engine(), input, transposed(stored),
                                               op.bias ? matrix(1, weight[0], Type::f32) : Layout(), output,
                                               epilogue.attributes(output));
    c.emit_primitive(forward, epilogue.arguments(c.value(op.input), weights.buffer));
  }

  return [=, &c] {
    const Matrix gradient{output, epilogue.emit_backward()};
    if (c.graph().takes_gradient(op.input)) {
      const Buffer partial = c.partial_gradient(op.input);
      const Buffer term = partial ? partial : c.allocate(input);
      emit_product(c, gradient, weights, {input, term}, term == partial);
      if (term != partial) c.add_gradient(op.input, term);
    }
    const Buffer weight_gradient = c.allocate(master);
    emit_product(c, gradient.transposed(), {input, c.saved(op.input)}, {master, weight_gradient}, false);
    c.parameters().add_gradient(op.weight, weight_gradient);
    epilogue.finish_backward(gradient.buffer);
  };
}

}  // namespace dnnsweep::onednn
