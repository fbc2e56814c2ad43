// Training keeps a weight as [in][out], which all three products read or write where it lies. Inference packs
// it as oneDNN likes best.
#include "backends/onednn/epilogue.hpp"

namespace dnnsweep::onednn {
namespace {

struct Matrix {
  Layout layout;
  Buffer buffer;

  Matrix transposed() const { return {onednn::transposed(layout), buffer}; }
  std::int64_t rows() const { return layout.get_dims()[0]; }
  std::int64_t columns() const { return layout.get_dims()[1]; }
  bool by_rows() const { return layout == matrix(rows(), columns(), layout.get_data_type()); }
};

/// Emits out = a b, or out += a b.
void emit_product(Compiler& c, const Matrix& a, const Matrix& b, const Matrix& out, bool adding) {
  if (!out.by_rows()) return emit_product(c, b.transposed(), a.transposed(), out.transposed(), adding);
  // With a transposed left side, sgemm is faster than matmul on all but small products.
  constexpr std::int64_t least_multiply_adds = 1 << 25;
  const bool large = product({out.rows(), out.columns(), b.rows()}) >= least_multiply_adds;
  if (large && c.type() == Type::f32 && !a.by_rows() && b.by_rows()) {
    c.emit("sgemm", {a.buffer, b.buffer, out.buffer},
           [m = out.rows(), n = out.columns(), k = b.rows(), a = a.buffer, b = b.buffer, out = out.buffer,
            adding] {
             dnnl::sgemm('T', 'N', m, n, k, 1, a.data<float>(), m, b.data<float>(), n, adding ? 1 : 0,
                         out.data<float>(), n);
           });
    return;
  }
  c.emit_primitive(
      dnnl::matmul::primitive_desc(engine(), a.layout, b.layout, out.layout, attributes_adding(adding)),
      {{DNNL_ARG_SRC, a.buffer}, {DNNL_ARG_WEIGHTS, b.buffer}, {DNNL_ARG_DST, out.buffer}});
}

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
  const dnnl::matmul::primitive_desc forward(engine(), input, transposed(stored),
                                             op.bias ? matrix(1, weight[0], Type::f32) : Layout(), output,
                                             epilogue.attributes(output));
  const Matrix weights{stored, c.parameters().as(op.weight, stored)};
  epilogue.emit_forward(forward, c.value(op.input), weights.buffer);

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
