// cuDNN's 2-D pooling. The reference lets y be smaller or larger than the size that the library advises.
#include <algorithm>
#include <cmath>

#include "tests/backends/cudnn/mock/handle.hpp"

using namespace dnnsweep::mock;

namespace {

class Pooling {
 public:
  Pooling(cudnnPoolingDescriptor_t descriptor, const View& x, const View& y) : in_(x.sizes), out_(y.sizes) {
    x.check();
    y.check_writable();
    require(x.type == y.type && in_.size() == 4 && out_.size() == 4, "x and y must be images of one type");
    require(in_[0] == out_[0] && in_[1] == out_[1], "x and y differ in batch or channels");
    cudnnNanPropagation_t nans{};
    accepted(cudnnGetPooling2dDescriptor(descriptor, &mode_, &nans, &window_[0], &window_[1], &padding_[0],
                                         &padding_[1], &stride_[0], &stride_[1]));
  }

  bool takes_maximum() const {
    return mode_ == CUDNN_POOLING_MAX || mode_ == CUDNN_POOLING_MAX_DETERMINISTIC;
  }

  /// Calls visit(index in y, indices in x of its window, what an average is divided by) for each output.
  void for_each_window(const auto& visit) const {
    Sizes inside;
    for (Index at = 0; at < count_of(out_); ++at) {
      const Index plane = at / (out_[2] * out_[3]);
      const Index top = at / out_[3] % out_[2] * stride_[0] - padding_[0];
      const Index left = at % out_[3] * stride_[1] - padding_[1];
      inside.clear();
      for (Index h = std::max<Index>(top, 0); h < std::min(top + window_[0], in_[2]); ++h)
        for (Index w = std::max<Index>(left, 0); w < std::min(left + window_[1], in_[3]); ++w)
          inside.push_back((plane * in_[2] + h) * in_[3] + w);
      require(!inside.empty(), "a pooling window lies wholly in the padding");
      const bool with_padding = mode_ == CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING;
      visit(at, inside, static_cast<float>(with_padding ? window_[0] * window_[1] : std::ssize(inside)));
    }
  }

 private:
  Sizes in_, out_;
  cudnnPoolingMode_t mode_{};
  int window_[2]{}, padding_[2]{}, stride_[2]{};
};

}  // namespace

cudnnStatus_t cudnnPoolingForward(cudnnHandle_t handle, cudnnPoolingDescriptor_t descriptor,
                                  const void* alpha, cudnnTensorDescriptor_t x_layout, const void* x_data,
                                  const void* beta, cudnnTensorDescriptor_t y_layout, void* y_data) {
  return cudnn_call([&] {
    const View x = view_of("x", x_layout, x_data), y = view_of("y", y_layout, y_data);
    const Pooling pooling(descriptor, x, y);
    y.region().check_apart_from({x.region()});
    enqueue(stream_of(handle), [=, blend = Blend(alpha, beta)] {
      const Array in = x.read();
      Array out(y.sizes);
      pooling.for_each_window([&](Index at, const Sizes& inside, float divisor) {
        float sum = 0, most = -INFINITY;
        for (const Index i : inside) {
          sum += in[i];
          if (in[i] > most || std::isnan(in[i])) most = in[i];
        }
        out[at] = pooling.takes_maximum() ? most : sum / divisor;
      });
      blend.write(y, std::move(out));
    });
  });
}

cudnnStatus_t cudnnPoolingBackward(cudnnHandle_t handle, cudnnPoolingDescriptor_t descriptor,
                                   const void* alpha, cudnnTensorDescriptor_t y_layout, const void* y_data,
                                   cudnnTensorDescriptor_t dy_layout, const void* dy_data,
                                   cudnnTensorDescriptor_t x_layout, const void* x_data, const void* beta,
                                   cudnnTensorDescriptor_t dx_layout, void* dx_data) {
  return cudnn_call([&] {
    const View dx = view_of("dx", dx_layout, dx_data), dy = view_of("dy", dy_layout, dy_data);
    const Pooling pooling(descriptor, dx, dy);
    // An average needs neither x nor y.
    const View x = pooling.takes_maximum() ? view_like(dx, "x", x_layout, x_data) : View{};
    const View y = pooling.takes_maximum() ? view_like(dy, "y", y_layout, y_data) : View{};
    require(!x.address || (x.strides == dx.strides && y.strides == dy.strides),
            "a gradient's strides differ from its tensor's");
    dx.region().check_apart_from({x.region(), y.region(), dy.region()});
    enqueue(stream_of(handle), [=, blend = Blend(alpha, beta)] {
      const Array in = x.address ? x.read() : Array(), out = y.address ? y.read() : Array(),
                  given = dy.read();
      Array gradient(dx.sizes);
      pooling.for_each_window([&](Index at, const Sizes& inside, float divisor) {
        if (!pooling.takes_maximum()) {
          for (const Index i : inside) gradient[i] += given[at] / divisor;
        } else if (const auto winner =
                       std::ranges::find_if(inside, [&](Index i) { return in[i] == out[at]; });
                   winner != inside.end()) {
          gradient[*winner] += given[at];
        } else {
          gradient[inside.front()] = NAN;  // x or y has changed since the forward pass
        }
      });
      blend.write(dx, std::move(gradient));
    });
  });
}
