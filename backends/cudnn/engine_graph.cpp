// Writes the operations of an EngineGraph. engines.cpp finds an engine for them.
#include "backends/cudnn/engine_graph.hpp"

#include <array>

#include "backends/cudnn/kernels/elementwise.hpp"

namespace dnnsweep::cudnn {
namespace {

Descriptor pointwise_settings(cudnnPointwiseMode_t mode, cudnnDataType_t type = CUDNN_DATA_FLOAT) {
  return Descriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
      .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
      .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, type);
}

Layout with_last_axis(const Layout& layout, Index size) {
  Shape sizes = layout.sizes;
  sizes.back() = size;
  return Layout::row_major(sizes);
}

}  // namespace

Value EngineGraph::tensor(const Layout& layout, cudnnDataType_t type, std::optional<Descriptor::Name> flag) {
  Descriptor descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  descriptor.set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, layout.sizes)
      .set(CUDNN_ATTR_TENSOR_STRIDES, layout.strides)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, ++last_id_)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, Index{16});
  if (flag) descriptor.set(*flag, CUDNN_TYPE_BOOLEAN, true);
  return {descriptor.finalize(), layout};
}

Value EngineGraph::operand(const Layout& layout, Type type) {
  Value value = tensor(layout, data_type(type), {});
  operand_ids_.push_back(last_id_);
  operand_bytes_.push_back(layout.span() * bytes_of(type));
  return value;
}

Value EngineGraph::intermediate(const Layout& layout, cudnnDataType_t type) {
  return tensor(layout, type, CUDNN_ATTR_TENSOR_IS_VIRTUAL);
}

Value EngineGraph::scalar(float value) {
  Value made = tensor(Layout::row_major({1, 1, 1, 1}), CUDNN_DATA_FLOAT, CUDNN_ATTR_TENSOR_IS_BY_VALUE);
  scalar_ids_.push_back(last_id_);
  scalars_->push_back(value);
  return made;
}

Value EngineGraph::apply(Descriptor settings, const std::vector<Value>& inputs, const Value& out) {
  constexpr std::array places{CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                              CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
  Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, settings.finalize());
  for (std::size_t i = 0; i < inputs.size(); ++i) operation.set(places.at(i), inputs[i].descriptor);
  add(operation.set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, out.descriptor));
  return out;
}

Value EngineGraph::pointwise(cudnnPointwiseMode_t mode, const std::vector<Value>& inputs, const Out& out) {
  return apply(pointwise_settings(mode), inputs, out ? *out : intermediate(inputs[0].layout));
}

Value EngineGraph::activate(Activation activation, const Value& x, const Value& out) {
  Descriptor settings = pointwise_settings(CUDNN_POINTWISE_RELU_FWD);
  if (activation == Activation::relu6) {
    settings.set(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, CUDNN_TYPE_DOUBLE, double{cap_of(activation)});
  }
  return apply(settings, {x}, out);
}

Value EngineGraph::mask_causally(const Value& x) {
  const auto indices = [&](Index axis) {
    return apply(pointwise_settings(CUDNN_POINTWISE_GEN_INDEX, CUDNN_DATA_INT32)
                     .set(CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64, axis),
                 {x}, intermediate(x.layout, CUDNN_DATA_INT32));
  };
  const Value rows = indices(2), columns = indices(3);
  const Value seen = apply(pointwise_settings(CUDNN_POINTWISE_CMP_GE, CUDNN_DATA_BOOLEAN), {rows, columns},
                           intermediate(x.layout, CUDNN_DATA_BOOLEAN));
  return pointwise(CUDNN_POINTWISE_BINARY_SELECT, {x, scalar(-INFINITY), seen});
}

Value EngineGraph::matmul(const Value& a, const Value& b, const Out& out) {
  Value c = out ? *out : intermediate(with_last_axis(a.layout, b.layout.sizes.back()));
  Descriptor settings(CUDNN_BACKEND_MATMUL_DESCRIPTOR);
  settings.set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT).finalize();
  add(Descriptor(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_MATMUL_DESC, settings)
          .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.descriptor)
          .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.descriptor)
          .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, c.descriptor));
  return c;
}

Value EngineGraph::reduce(cudnnReduceTensorOp_t kind, const Value& x, const Out& out) {
  Value y = out ? *out : intermediate(with_last_axis(x.layout, 1));
  Descriptor settings(CUDNN_BACKEND_REDUCTION_DESCRIPTOR);
  settings.set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, kind)
      .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
      .finalize();
  add(Descriptor(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC, settings)
          .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x.descriptor)
          .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, y.descriptor));
  return y;
}

Value EngineGraph::transpose(const Value& x) {
  Value y = intermediate(x.layout.transposed(), data_type(gpu_.type()));
  add(Descriptor(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, x.descriptor)
          .set(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, y.descriptor));
  return y;
}

}  // namespace dnnsweep::cudnn
