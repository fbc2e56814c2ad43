// The three passes of a 2-D convolution, each as a matmul with the matrix of the image's patches.
#include <algorithm>

#include "tests/backends/cudnn/mock/operations.hpp"

namespace dnnsweep::mock {
namespace {

/// x is [N, C, H, W], w is [K, C / groups, R, S] and y is [N, K, P, Q].
class Convolution {
 public:
  Convolution(const Descriptor& operation, Name settings_name, Sizes x, Sizes w, Sizes y)
      : x_(std::move(x)), w_(std::move(w)), y_(std::move(y)), groups_(x_[1] / w_[1]) {
    const Descriptor& settings = operation.part(settings_name);
    require(x_.size() == 4, "the mock convolves in two dimensions only");
    require(x_[1] % w_[1] == 0 && w_[0] % groups_ == 0, "the channels do not divide into groups");
    stride_ = settings.list<Index>(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
    padding_ = settings.list<Index>(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
    dilation_ = settings.list<Index>(CUDNN_ATTR_CONVOLUTION_DILATIONS);
    flipped_ = settings.value<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CONVOLUTION;
  }

  /// [groups, K / groups, C / groups * R * S]
  Array filters(Array w) const {
    return std::move(w).reshaped({groups_, w_[0] / groups_, w_[1] * w_[2] * w_[3]});
  }
  /// [groups, K / groups, N * P * Q]
  Array outputs(const Array& y) const {
    return y.permuted({1, 0, 2, 3}).reshaped({groups_, w_[0] / groups_, pixels()});
  }
  Array from_outputs(Array y) const {
    return std::move(y).reshaped({y_[1], y_[0], y_[2], y_[3]}).permuted({1, 0, 2, 3});
  }

  /// [groups, C / groups * R * S, N * P * Q]
  Array patches(const Array& x) const {
    Array matrix({groups_, w_[1] * w_[2] * w_[3], pixels()});
    for_each_tap([&](Index entry, Index pixel) { matrix[entry] = x[pixel]; });
    return matrix;
  }
  Array sum_of_patches(const Array& matrix) const {
    Array x(x_);
    for_each_tap([&](Index entry, Index pixel) { x[pixel] += matrix[entry]; });
    return x;
  }

 private:
  Index pixels() const { return y_[0] * y_[2] * y_[3]; }
  Index offset(int axis, Index tap) const {
    return (flipped_ ? w_[2 + axis] - 1 - tap : tap) * dilation_[axis] - padding_[axis];
  }

  /// Calls visit(index in the matrix, index in x) for the entries that are not padding.
  void for_each_tap(const auto& visit) const {
    const Index height = x_[2], width = x_[3], columns = y_[3], step = stride_[1];
    for (Index row = 0; row < x_[1] * w_[2] * w_[3]; ++row) {
      const Index channel = row / (w_[2] * w_[3]), top = offset(0, row / w_[3] % w_[2]),
                  left = offset(1, row % w_[3]);
      for (Index n = 0; n < y_[0]; ++n) {
        for (Index p = 0, h = top; p < y_[2] && h < height; ++p, h += stride_[0]) {
          const Index entries = ((row * y_[0] + n) * y_[2] + p) * columns,
                      line = ((n * x_[1] + channel) * height + h) * width;
          for (Index q = 0, w = left; h >= 0 && q < columns && w < width; ++q, w += step)
            if (w >= 0) visit(entries + q, line + w);
        }
      }
    }
  }

  Sizes x_, w_, y_, stride_, padding_, dilation_;
  Index groups_;
  bool flipped_ = false;
};

}  // namespace

Array convolution_forward(const Operands& operands) {
  const Array x = operands.factor(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X);
  Array w = operands.factor(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W);
  const Convolution conv(operands.operation, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,

                         x.sizes, w.sizes, operands.output_sizes);
  return conv.from_outputs(gemm(conv.filters(std::move(w)), conv.patches(x)));
}

Array convolution_backward_data(const Operands& operands) {
  const Array dy = operands.factor(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY);
  Array w = operands.factor(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W);
  const Convolution conv(operands.operation, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,

                         operands.output_sizes, w.sizes, dy.sizes);
  return conv.sum_of_patches(gemm(conv.filters(std::move(w)).transposed(), conv.outputs(dy)));
}

Array convolution_backward_filter(const Operands& operands) {
  const Array x = operands.factor(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X);
  const Array dy = operands.factor(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY);
  const Convolution conv(operands.operation, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,

                         x.sizes, operands.output_sizes, dy.sizes);
  return gemm(conv.patches(x), conv.outputs(dy).transposed()).transposed();
}

}  // namespace dnnsweep::mock
