// cuDNN's descriptors: those of its graph API, and the tensors of its older calls.
#pragma once

#include <vector>

#include "backends/cudnn/kernels/values.hpp"
#include "backends/cudnn/status.hpp"
#include "models/graph/tensor.hpp"

namespace dnnsweep::cudnn {

cudnnDataType_t data_type(Type type);

/// Sizes and strides, in elements. The sizes of an image are [N, C, H, W] however it is stored.
struct Layout {
  Shape sizes;
  Shape strides;

  static Layout row_major(const Shape& sizes);
  static Layout channels_last(const Shape& sizes);
  /// With the last two axes swapped.
  Layout transposed() const;
  /// The elements from the first to the last.
  Index span() const;
};

/// Throws `unsupported` for 2^31 elements or more, which the older calls cannot index.
Owned<cudnnTensorDescriptor_t> tensor_descriptor(const Layout& layout, Type type);

/// A descriptor of the graph API. It keeps alive those that it was given.
class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;
  using Kind = cudnnBackendAttributeType_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type);

  template <class T>
  Descriptor& set(Name name, Kind kind, T value) {
    return set_bytes(name, kind, 1, static_cast<const void*>(&value), sizeof(T));
  }
  template <class T>
  Descriptor& set_all(Name name, Kind kind, const std::vector<T>& values) {
    return set_bytes(name, kind, std::ssize(values), static_cast<const void*>(values.data()),
                     values.size() * sizeof(T));
  }
  Descriptor& set(Name name, const Shape& values) { return set_all(name, CUDNN_TYPE_INT64, values); }
  Descriptor& set(Name name, const Descriptor& child) { return set_children(name, {child}); }
  Descriptor& set_children(Name name, const std::vector<Descriptor>& children);
  Descriptor& finalize(std::source_location place = std::source_location::current());

  /// Up to `room` values.
  template <class T>
  std::vector<T> get(Name name, Kind kind, Index room = 1) const {
    std::vector<T> values(room);
    values.resize(get_bytes(name, kind, room, values.data()));
    return values;
  }
  /// How many descriptors an attribute holds.
  Index count_children(Name name) const { return get_bytes(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr); }
  std::vector<Descriptor> get_children(Name name, cudnnBackendDescriptorType_t type, Index room = 1) const;

  cudnnBackendDescriptor_t handle() const { return state_->handle; }
  /// A digest of all attributes that were set, including those of nested descriptors.
  std::uint64_t digest() const { return state_->digest; }

 private:
  struct State {
    std::vector<Descriptor> children;
    Owned<cudnnBackendDescriptor_t> handle;
    std::uint64_t digest = 0;
  };
  Descriptor& set_bytes(Name name, Kind kind, Index count, const void* values, std::size_t bytes);
  Index get_bytes(Name name, Kind kind, Index room, void* values) const;
  void absorb(std::uint64_t word);

  std::shared_ptr<State> state_;
};

}  // namespace dnnsweep::cudnn
