#include "backends/cudnn/descriptors.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <climits>

#include "backends/worker/protocol.hpp"
#include "models/graph/seeded.hpp"

namespace dnnsweep::cudnn {
namespace {

std::vector<void*> handles_of(const std::vector<Descriptor>& descriptors) {
  std::vector<void*> handles(descriptors.size());
  std::ranges::transform(descriptors, handles.begin(), &Descriptor::handle);
  return handles;
}

}  // namespace

cudnnDataType_t data_type(Type type) {
  switch (type) {
    case Type::fp32:
      return CUDNN_DATA_FLOAT;
    case Type::bf16:
      return CUDNN_DATA_BFLOAT16;
    case Type::fp16:
      return CUDNN_DATA_HALF;
    case Type::int8:
      return CUDNN_DATA_INT8;
    case Type::fp8:
      return CUDNN_DATA_FP8_E4M3;
    case Type::int32:
      return CUDNN_DATA_INT32;
  }
  unknown_value(type);
}

Layout Layout::row_major(const Shape& sizes) {
  Shape strides(sizes.size(), 1);
  for (std::size_t axis = sizes.size() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * sizes[axis];
  return {sizes, strides};
}

Layout Layout::channels_last(const Shape& sizes) {
  return {sizes, {sizes[2] * sizes[3] * sizes[1], 1, sizes[3] * sizes[1], sizes[1]}};
}

Layout Layout::transposed() const {
  Layout swapped = *this;
  for (Shape* axes : {&swapped.sizes, &swapped.strides}) std::reverse(axes->end() - 2, axes->end());
  return swapped;
}

Index Layout::span() const {
  Index last = 0;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) last += (sizes[axis] - 1) * strides[axis];
  return last + 1;
}

Owned<cudnnTensorDescriptor_t> tensor_descriptor(const Layout& layout, Type type) {
  if (layout.span() > INT_MAX) {
    throw CaseError(
        Status::unsupported,
        fmt::format("cuDNN cannot index a tensor of {}, which has 2^31 elements or more", layout.sizes));
  }
  Owned<cudnnTensorDescriptor_t> descriptor(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
  const std::vector<int> sizes(layout.sizes.begin(), layout.sizes.end());
  const std::vector<int> strides(layout.strides.begin(), layout.strides.end());
  check(cudnnSetTensorNdDescriptor(descriptor, data_type(type), static_cast<int>(sizes.size()), sizes.data(),
                                   strides.data()));
  return descriptor;
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) : state_(std::make_shared<State>()) {
  state_->handle = {[&](cudnnBackendDescriptor_t* made) { return cudnnBackendCreateDescriptor(type, made); },
                    cudnnBackendDestroyDescriptor};
  absorb(type);
}

Descriptor& Descriptor::set_children(Name name, const std::vector<Descriptor>& children) {
  const std::vector<void*> handles = handles_of(children);
  set_bytes(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(handles),
            static_cast<const void*>(handles.data()), 0);
  for (const Descriptor& child : children) absorb(state_->children.emplace_back(child).digest());
  return *this;
}

Descriptor& Descriptor::finalize(std::source_location place) {
  check(cudnnBackendFinalize(handle()), place);
  return *this;
}

/// cuDNN fills descriptors that the caller has made.
std::vector<Descriptor> Descriptor::get_children(Name name, cudnnBackendDescriptorType_t type,
                                                 Index room) const {
  std::vector<Descriptor> children;
  if (room == 0) return children;
  while (std::ssize(children) < room) children.emplace_back(type).state_->children.push_back(*this);
  std::vector<void*> handles = handles_of(children);
  const Index count =
      get_bytes(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, room, static_cast<void*>(handles.data()));
  children.erase(children.begin() + count, children.end());
  return children;
}

/// The first `bytes` go into the digest.
Descriptor& Descriptor::set_bytes(Name name, Kind kind, Index count, const void* values, std::size_t bytes) {
  check(cudnnBackendSetAttribute(handle(), name, kind, count, values));
  absorb(name);
  for (const unsigned char byte : std::span(static_cast<const unsigned char*>(values), bytes)) absorb(byte);
  return *this;
}

Index Descriptor::get_bytes(Name name, Kind kind, Index room, void* values) const {
  Index count = 0;
  check(cudnnBackendGetAttribute(handle(), name, kind, room, &count, values));
  return values ? std::min(count, room) : count;
}

void Descriptor::absorb(std::uint64_t word) { state_->digest = mix(state_->digest ^ word); }

}  // namespace dnnsweep::cudnn
