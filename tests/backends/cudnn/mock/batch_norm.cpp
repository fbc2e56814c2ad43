// cuDNN's batch norm for training, in its spatial modes, with the add and the ReLU that it can fuse.
#include <cmath>
#include <string_view>

#include "tests/backends/cudnn/mock/handle.hpp"
#include "tests/backends/cudnn/mock/normalise.hpp"
#include "tests/backends/cudnn/mock/switches.hpp"

using namespace dnnsweep::mock;

namespace {

constexpr std::size_t workspace_bytes = 4096;
constexpr std::size_t reserve_bytes = 256;  // it holds a digest of the input that it was filled for

std::size_t digest_of(const View& x) {
  return std::hash<std::string_view>()({static_cast<const char*>(x.address), x.region().bytes});
}

/// [N, C, H, W] and [C, N, H, W], each from the other.
Array channels_first(const Array& image) { return image.permuted({1, 0, 2, 3}); }

struct Fusion {
  Fusion(cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops, cudnnActivationDescriptor_t activation,
         const View& x)
      : relu(ops != CUDNN_BATCHNORM_OPS_BN), add(ops == CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION) {
    require(mode != CUDNN_BATCHNORM_PER_ACTIVATION && x.sizes.size() == 4,
            "the mock has 2-D spatial modes only");
    if (!relu) return;
    require(activation != nullptr, "a fused activation needs a descriptor");
    cudnnActivationMode_t function{};
    cudnnNanPropagation_t nans{};
    double ceiling = 0;
    accepted(cudnnGetActivationDescriptor(activation, &function, &nans, &ceiling));
    supported_if(!switches().no_fused_norm, "fused batch norm is switched off");
    supported_if(function == CUDNN_ACTIVATION_RELU, "only ReLU can be fused");
    supported_if(
        mode == CUDNN_BATCHNORM_SPATIAL_PERSISTENT && x.packed() && x.strides[1] == 1 && x.sizes[1] % 4 == 0,
        "fusing needs the persistent mode, packed NHWC and a multiple of 4 channels");
  }

  bool relu;
  bool add;
};

/// Makes views of the vectors that have one fp32 value for each channel of x.
struct PerChannel {
  PerChannel(const View& x, cudnnTensorDescriptor_t descriptor) : layout(view_of("the scale", descriptor)) {
    require(layout.type == Type::fp32 && layout.sizes == Sizes{1, x.sizes[1], 1, 1},
            "scale, bias and statistics must be fp32 [1, C, 1, 1]");
  }
  View operator()(const char* name, const void* address) const {
    View view{name, layout.type, layout.sizes, layout.strides, address};
    view.check();
    return view;
  }

  View layout;
};

/// Of [C, N, H, W], channel by channel.
Array scale_and_shift(Array image, const Array& scale, const Array& shift) {
  const Index length = image.count() / scale.count();
  for (Index c = 0; c < scale.count(); ++c)
    for (Index i = c * length; i < (c + 1) * length; ++i) image[i] = image[i] * scale[c] + shift[c];
  return image;
}

cudnnStatus_t answer_size(cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops,
                          cudnnActivationDescriptor_t activation, cudnnTensorDescriptor_t x,
                          std::size_t bytes, std::size_t* answer, const Place& place = Place::current()) {
  return cudnn_call(
      [&] {
        stream_of(handle);
        [[maybe_unused]] const Fusion accepted_fusion(mode, ops, activation, view_of("x", x));
        *answer = bytes;
      },
      place);
}

}  // namespace

cudnnStatus_t cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops, cudnnTensorDescriptor_t x,
    cudnnTensorDescriptor_t, cudnnTensorDescriptor_t, cudnnTensorDescriptor_t,
    cudnnActivationDescriptor_t activation, size_t* bytes) {
  return answer_size(handle, mode, ops, activation, x, workspace_bytes, bytes);
}

cudnnStatus_t cudnnGetBatchNormalizationBackwardExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops, cudnnTensorDescriptor_t x,
    cudnnTensorDescriptor_t, cudnnTensorDescriptor_t, cudnnTensorDescriptor_t, cudnnTensorDescriptor_t,
    cudnnTensorDescriptor_t, cudnnActivationDescriptor_t activation, size_t* bytes) {
  return answer_size(handle, mode, ops, activation, x, 2 * workspace_bytes, bytes);
}

cudnnStatus_t cudnnGetBatchNormalizationTrainingExReserveSpaceSize(cudnnHandle_t handle,
                                                                   cudnnBatchNormMode_t mode,
                                                                   cudnnBatchNormOps_t ops,
                                                                   cudnnActivationDescriptor_t activation,
                                                                   cudnnTensorDescriptor_t x, size_t* bytes) {
  return answer_size(handle, mode, ops, activation, x, reserve_bytes, bytes);
}

cudnnStatus_t cudnnBatchNormalizationForwardTrainingEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops, const void* alpha,
    const void* beta, cudnnTensorDescriptor_t x_layout, const void* x_data, cudnnTensorDescriptor_t z_layout,
    const void* z_data, cudnnTensorDescriptor_t y_layout, void* y_data, cudnnTensorDescriptor_t vector_layout,
    const void* scale_data, const void* bias_data, double /*average_factor*/, void* running_mean,
    void* running_variance, double epsilon, void* mean_data, void* inverse_data,
    cudnnActivationDescriptor_t activation, void* workspace_data, size_t workspace_size, void* reserve_data,
    size_t reserve_size) {
  return cudnn_call([&] {
    const View x = view_of("x", x_layout, x_data), y = view_like(x, "y", y_layout, y_data);
    x.check();
    const Fusion fusion(mode, ops, activation, x);
    const View z = fusion.add ? view_like(x, "z", z_layout, z_data) : View{};
    require(!running_mean && !running_variance, "the mock keeps no running statistics");
    const PerChannel vector(x, vector_layout);
    const View scale = vector("the scale", scale_data), bias = vector("the bias", bias_data),
               mean = vector("the saved mean", mean_data),
               inverse = vector("the saved variance", inverse_data);
    const Region workspace = scratch("the workspace", workspace_data, workspace_size, workspace_bytes);
    const Region reserve = scratch("the reserve", reserve_data, reserve_size, reserve_bytes);
    y.region().check_apart_from({x.region(), workspace, reserve, mean.region(), inverse.region()});
    enqueue(stream_of(handle), [=, blend = Blend(alpha, beta)] {
      workspace.poison();
      *static_cast<std::size_t*>(reserve_data) = digest_of(x);
      const Array rows = channels_first(x.read());
      const Moments moments = moments_of(rows, x.sizes[1], epsilon);
      mean.write(moments.mean);
      inverse.write(moments.inverse_deviation);
      Array out = channels_first(scale_and_shift(normalised(rows, moments), scale.read(), bias.read()));
      const Array added = fusion.add ? z.read() : Array(out.sizes);
      for (Index i = 0; fusion.relu && i < out.count(); ++i) out[i] = std::max(out[i] + added[i], 0.0F);
      blend.write(y, std::move(out));
    });
  });
}

cudnnStatus_t cudnnBatchNormalizationBackwardEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops, const void* data_alpha,
    const void* data_beta, const void* vector_alpha, const void* vector_beta,
    cudnnTensorDescriptor_t x_layout, const void* x_data, cudnnTensorDescriptor_t y_layout,
    const void* y_data, cudnnTensorDescriptor_t dy_layout, const void* dy_data,
    cudnnTensorDescriptor_t dz_layout, void* dz_data, cudnnTensorDescriptor_t dx_layout, void* dx_data,
    cudnnTensorDescriptor_t vector_layout, const void* scale_data, const void* bias_data, void* dscale_data,
    void* dbias_data, double /*epsilon*/, const void* mean_data, const void* inverse_data,
    cudnnActivationDescriptor_t activation, void* workspace_data, size_t workspace_size, void* reserve_data,
    size_t reserve_size) {
  return cudnn_call([&] {
    const View x = view_of("x", x_layout, x_data), dy = view_like(x, "dy", dy_layout, dy_data),
               dx = view_like(x, "dx", dx_layout, dx_data);
    x.check();
    const Fusion fusion(mode, ops, activation, x);
    const View y = fusion.relu ? view_like(x, "y", y_layout, y_data) : View{};
    const View dz = fusion.add ? view_like(x, "dz", dz_layout, dz_data) : View{};
    const PerChannel vector(x, vector_layout);
    if (fusion.relu) vector("the bias", bias_data);
    const View scale = vector("the scale", scale_data), dscale = vector("the scale's gradient", dscale_data),
               dbias = vector("the bias's gradient", dbias_data), mean = vector("the saved mean", mean_data),
               inverse = vector("the saved variance", inverse_data);
    const Region workspace = scratch("the workspace", workspace_data, workspace_size, 2 * workspace_bytes);
    const Region reserve = scratch("the reserve", reserve_data, reserve_size, reserve_bytes);
    dx.region().check_apart_from({x.region(), y.region(), dy.region(), dz.region(), workspace, reserve});
    const Blend data_blend(data_alpha, data_beta), vector_blend(vector_alpha, vector_beta);
    enqueue(stream_of(handle), [=] {
      workspace.poison();
      require(*static_cast<std::size_t*>(reserve_data) == digest_of(x),
              "batch norm's reserve or input is not as its forward pass left it");
      Array gradient = dy.read();
      const Array out = fusion.relu ? y.read() : Array();
      for (Index i = 0; i < out.count(); ++i) gradient[i] *= std::isnan(out[i]) ? NAN : out[i] > 0;
      if (fusion.add) dz.write(gradient);
      gradient = channels_first(gradient);
      const Moments moments{mean.read(), inverse.read()};
      const Array normal = normalised(channels_first(x.read()), moments);
      const Index channels = x.sizes[1];
      const Array scaled = scale_and_shift(gradient, scale.read(), Array({channels}));
      data_blend.write(dx, channels_first(normalised_backward(scaled, normal, moments)));
      vector_blend.write(dscale, row_sums(times(gradient, normal), channels));
      vector_blend.write(dbias, row_sums(gradient, channels));
    });
  });
}
