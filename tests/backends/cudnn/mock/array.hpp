// Tensors as a call describes them, and their values as plain fp32 arrays to compute with.
#pragma once

#include <cstdint>
#include <vector>

#include "tests/backends/cudnn/mock/memory.hpp"

namespace dnnsweep::mock {

using Index = std::int64_t;
using Sizes = std::vector<Index>;

/// tf32 is stored as fp32.
enum class Type { fp32, tf32, fp16, bf16, int8, fp8, int32, boolean };

std::size_t bytes_of(Type type);
Index count_of(const Sizes& sizes);
Sizes packed_strides(const Sizes& sizes);

/// Values in row-major order.
struct Array {
  Array() = default;
  explicit Array(Sizes shape, float value = 0) : sizes(std::move(shape)), values(count_of(sizes), value) {}

  float& operator[](Index i) { return values.data()[i]; }
  const float& operator[](Index i) const { return values.data()[i]; }
  Index count() const { return static_cast<Index>(values.size()); }

  /// Axis i of the result is axis order[i] of this.
  Array permuted(const Sizes& order) const;
  /// With the last two axes exchanged.
  Array transposed() const;
  /// Repeated along its axes of size 1.
  Array broadcast(const Sizes& shape) const;
  Array reshaped(Sizes shape) &&;
  /// To the nearest value of the type.
  Array rounded(Type type) &&;

  Sizes sizes;
  std::vector<float> values;
};

/// Where the elements of a tensor lie.
struct View {
  const char* name = "";
  Type type = Type::fp32;
  Sizes sizes = {};
  Sizes strides = {};  // in elements
  const void* address = nullptr;

  /// From its first element to its last; empty if it has no address.
  Region region() const;
  /// The elements from its first to its last.
  Index span() const;
  bool packed() const { return span() == count_of(sizes); }
  /// Requires that it lies in device memory.
  void check() const;
  /// Also that no two elements share an address.
  void check_writable() const;

  Array read() const;
  /// Stores alpha * values + beta * what is there, which is not read if beta is 0.
  void write(Array values, float alpha = 1, float beta = 0) const;
};

/// [..., m, k] by [..., k, n], summed in fp32.
Array gemm(const Array& a, const Array& b);

}  // namespace dnnsweep::mock
