#include "tests/backends/cudnn/mock/operations.hpp"

#include <algorithm>
#include <cmath>

namespace dnnsweep::mock {
namespace {

Array pointwise(const Operands& operands) {
  const Descriptor& settings = operands.operation.part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
  require(operands.operation.real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1) == 1 &&
              operands.operation.real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1) == 1,
          "the mock does not scale pointwise operands");
  const auto operand = [&](Name name) {
    return operands.operation.has(name) ? operands.input(name).broadcast(operands.output_sizes) : Array();
  };
  Array x = operand(CUDNN_ATTR_OPERATION_POINTWISE_XDESC);
  const Array b = operand(CUDNN_ATTR_OPERATION_POINTWISE_BDESC),
              t = operand(CUDNN_ATTR_OPERATION_POINTWISE_TDESC);
  const auto each = [&](const auto& value_at) {
    for (Index i = 0; i < x.count(); ++i) x[i] = static_cast<float>(value_at(i));
    return std::move(x);
  };
  switch (const auto mode = settings.value<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE)) {
    case CUDNN_POINTWISE_IDENTITY:
      return x;
    case CUDNN_POINTWISE_ADD:
      return each([&](Index i) { return x[i] + b[i]; });
    case CUDNN_POINTWISE_SUB:
      return each([&](Index i) { return x[i] - b[i]; });
    case CUDNN_POINTWISE_MUL:
      return each([&](Index i) { return x[i] * b[i]; });
    case CUDNN_POINTWISE_DIV:
      return each([&](Index i) { return x[i] / b[i]; });
    case CUDNN_POINTWISE_EXP:
      return each([&](Index i) { return std::exp(x[i]); });
    case CUDNN_POINTWISE_LOG:
      return each([&](Index i) { return std::log(x[i]); });
    case CUDNN_POINTWISE_CMP_GE:
      return each([&](Index i) { return x[i] >= b[i]; });
    case CUDNN_POINTWISE_BINARY_SELECT:
      return each([&](Index i) { return t[i] != 0 ? x[i] : b[i]; });
    case CUDNN_POINTWISE_RELU_FWD: {
      const float lower = settings.real(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP, 0);
      const float upper = settings.real(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, INFINITY);
      return each([&](Index i) { return std::clamp(x[i], lower, upper); });
    }
    case CUDNN_POINTWISE_GEN_INDEX: {
      const auto axis = settings.value<Index>(CUDNN_ATTR_POINTWISE_AXIS);
      const Index stride = packed_strides(x.sizes).at(axis);
      return each([&](Index i) { return i / stride % x.sizes[axis]; });
    }
    default:
      throw Refusal(Reason::misuse, fmt::format("the mock lacks pointwise mode {}", static_cast<int>(mode)));
  }
}

/// Of [batch, heads, rows, columns]. B may have fewer heads, each of which goes with a group of adjacent
/// heads of A, as cudnn-frontend defines grouped-query attention.
Array matmul(const Operands& operands) {
  Array a = operands.factor(CUDNN_ATTR_OPERATION_MATMUL_ADESC);
  const Array b = operands.factor(CUDNN_ATTR_OPERATION_MATMUL_BDESC);
  require(a.sizes.size() == 4 && b.sizes.size() == 4 && a.sizes[1] % b.sizes[1] == 0,
          "the heads of a matmul's B must divide those of its A");
  const Sizes grouped{a.sizes[0], b.sizes[1], a.sizes[1] / b.sizes[1] * a.sizes[2], a.sizes[3]};
  return gemm(std::move(a).reshaped(grouped), b);
}

/// Over the axes on which the output is smaller. Each of its indices there takes a group of adjacent ones.
Array reduction(const Operands& operands) {
  const auto kind = operands.operation.part(CUDNN_ATTR_OPERATION_REDUCTION_DESC)
                        .value<cudnnReduceTensorOp_t>(CUDNN_ATTR_REDUCTION_OPERATOR);
  const bool adds = kind == CUDNN_REDUCE_TENSOR_ADD;
  require(adds || kind == CUDNN_REDUCE_TENSOR_MAX, "the mock reduces by sum and maximum only");
  const Array& x = operands.input(CUDNN_ATTR_OPERATION_REDUCTION_XDESC);
  Array y(operands.output_sizes, adds ? 0 : -INFINITY);
  const Sizes from = packed_strides(x.sizes), to = packed_strides(y.sizes);
  for (Index i = 0; i < x.count(); ++i) {
    Index at = 0;
    for (std::size_t axis = 0; axis < to.size(); ++axis)
      if (y.sizes[axis] > 1)
        at += i / from[axis] % x.sizes[axis] / (x.sizes[axis] / y.sizes[axis]) * to[axis];
    y[at] = adds ? y[at] + x[i] : std::max(x[i], y[at]);
  }
  return y;
}

/// Another view of the same memory: the input is laid out by its strides and read by the output's.
Array reshape(const Operands& operands) {
  View from = layout_of(operands.operation.part(CUDNN_ATTR_OPERATION_RESHAPE_XDESC));
  View to = layout_of(operands.operation.part(CUDNN_ATTR_OPERATION_RESHAPE_YDESC));
  Array memory({std::max(from.span(), to.span())}, NAN);
  from.type = to.type = Type::fp32;
  from.address = to.address = &memory[0];
  from.write(operands.input(CUDNN_ATTR_OPERATION_RESHAPE_XDESC));
  return to.read();
}

}  // namespace

Array Operands::factor(Name name) const {
  return Array(input(name))
      .rounded(layout_of(operation.part(name)).type == Type::fp32 ? multiplied : Type::fp32);
}

View layout_of(const Descriptor& tensor) {
  return {"a tensor", type_of(tensor.value<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE)),
          tensor.list<Index>(CUDNN_ATTR_TENSOR_DIMENSIONS), tensor.list<Index>(CUDNN_ATTR_TENSOR_STRIDES)};
}

Rule rule_for(const Descriptor& operation) {
  switch (operation.kind) {
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
      return {
          CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
          convolution_forward,
          {{CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA}}};
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
      return {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
              convolution_backward_data,
              {{CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA}}};
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
      return {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
              convolution_backward_filter,
              {{CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA}}};
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:
      return {CUDNN_ATTR_OPERATION_POINTWISE_YDESC, pointwise};
    case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR:
      return {CUDNN_ATTR_OPERATION_MATMUL_CDESC, matmul};
    case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR:
      return {CUDNN_ATTR_OPERATION_REDUCTION_YDESC, reduction};
    case CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR:
      return {CUDNN_ATTR_OPERATION_RESHAPE_YDESC, reshape};
    default:
      throw Refusal(Reason::misuse,
                    fmt::format("the mock lacks operation {}", static_cast<int>(operation.kind)));
  }
}

}  // namespace dnnsweep::mock
