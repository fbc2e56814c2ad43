// Loads and stores for kernels. The element type is chosen at run time, by a uniform branch, so each kernel
// is compiled once. A thread moves a pack of 8 elements, in 16-byte accesses where they are aligned.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cstdint>

#include "backends/cudnn/kernels/launch.hpp"
#include "models/graph/names.hpp"

#ifdef __CUDACC__
#define DNNSWEEP_DEVICE __device__ __forceinline__
#else
#define DNNSWEEP_DEVICE inline
#endif

namespace dnnsweep::cudnn {

using Index = std::int64_t;

/// Values and with_lanes handle the first three. Only the libraries and the kernels of quantise.hpp see the
/// rest.
enum class Type { fp32, bf16, fp16, int8, fp8, int32 };
constexpr auto names(Type) { return name_list("fp32", "bf16", "fp16", "int8", "fp8", "int32"); }

constexpr Index bytes_of(Type type) {
  switch (type) {
    case Type::fp32:
    case Type::int32:
      return 4;
    case Type::bf16:
    case Type::fp16:
      return 2;
    case Type::int8:
    case Type::fp8:
      return 1;
  }
  unknown_value(type);
}

inline constexpr int pack_size = 8;
constexpr Index divide_up(Index count, Index by) { return (count + by - 1) / by; }
constexpr Index packs_in(Index count) { return divide_up(count, pack_size); }
constexpr Index lesser(Index a, Index b) { return a < b ? a : b; }
constexpr Index greater(Index a, Index b) { return a < b ? b : a; }

struct Pack {
  float values[pack_size] = {};

  constexpr float operator[](int k) const { return values[k]; }
  constexpr void operator+=(const Pack& other) {
    for (int k = 0; k < pack_size; ++k) values[k] += other[k];
  }
  constexpr float sum() const {
    float total = 0;
    for (const float value : values) total += value;
    return total;
  }
};

template <class Function>
DNNSWEEP_DEVICE Pack pack_of(Function value_at) {
  Pack pack;
  for (int k = 0; k < pack_size; ++k) pack.values[k] = value_at(k);
  return pack;
}

/// The position and length of a pack in a row. The last one of a row may be short.
struct Segment {
  Index at = 0;
  Index column = 0;
  int size = 1;

  /// The one at `column` in a row of `columns` elements that starts at `start`.
  static constexpr Segment in_row(Index start, Index column, Index columns) {
    return {start + column, column, static_cast<int>(lesser(pack_size, columns - column))};
  }
  /// The same columns of another row, or with 0 of a vector that has one value a column.
  constexpr Segment from(Index start) const { return {start + column, column, size}; }
  constexpr Segment moved(Index by) const { return {at + by, column, size}; }
};

/// A row-major matrix, cut into packs row by row.
struct Grid {
  Index rows = 1;
  Index columns = 1;

  bool operator==(const Grid&) const = default;
  constexpr Index packs() const { return rows * packs_in(columns); }
  constexpr Index row_of(Index pack) const { return pack / packs_in(columns); }
  constexpr Segment segment(Index pack) const {
    return Segment::in_row(row_of(pack) * columns, pack % packs_in(columns) * pack_size, columns);
  }
};

/// Distributes the segments of a row over the threads of a group.
template <class ThreadGroup, class Visit>
DNNSWEEP_DEVICE void walk_row(const ThreadGroup& group, Index start, Index columns, Visit visit) {
  for (Index column = group.rank * pack_size; column < columns; column += group.size * pack_size) {
    visit(Segment::in_row(start, column, columns));
  }
}

/// Elements of a type that is known when compiling.
template <class T>
struct Elements {
  T* data = nullptr;

  /// A short segment is padded with `beyond`.
  DNNSWEEP_DEVICE Pack load(Segment segment, float beyond = 0) const {
    if (is_aligned(segment)) return load_aligned(segment);
    return pack_of(
        [&](int k) { return k < segment.size ? static_cast<float>(data[segment.at + k]) : beyond; });
  }

  DNNSWEEP_DEVICE void store(Segment segment, const Pack& pack) const {
    if (is_aligned(segment)) return store_aligned(segment, pack);
    for (int k = 0; k < pack_size; ++k) {
      if (k < segment.size) data[segment.at + k] = static_cast<T>(pack[k]);
    }
  }

 private:
  /// These two require a full segment that starts on a multiple of 16 bytes.
  DNNSWEEP_DEVICE Pack load_aligned(Segment segment) const {
    const Aligned read = *reinterpret_cast<const Aligned*>(data + segment.at);
    return pack_of([&](int k) { return static_cast<float>(read.elements[k]); });
  }

  DNNSWEEP_DEVICE void store_aligned(Segment segment, const Pack& pack) const {
    Aligned rounded;
    for (int k = 0; k < pack_size; ++k) rounded.elements[k] = static_cast<T>(pack[k]);
#ifdef __CUDACC__
    // nvcc may merge a plain assignment with the short path, and then stores element by element.
    uint4 words[sizeof(Aligned) / sizeof(uint4)];
    memcpy(words, &rounded, sizeof words);
    for (int i = 0; i < sizeof words / sizeof(uint4); ++i)
      __stwb(reinterpret_cast<uint4*>(data + segment.at) + i, words[i]);
#else
    *reinterpret_cast<Aligned*>(data + segment.at) = rounded;
#endif
  }

  struct alignas(16) Aligned {
    T elements[pack_size];
  };
  DNNSWEEP_DEVICE bool is_aligned(Segment segment) const {
    return segment.size == pack_size &&
           reinterpret_cast<std::uintptr_t>(data + segment.at) % alignof(Aligned) == 0;
  }
};
using Floats = Elements<float>;

/// Elements of any type. `data` is null for an operand that is absent.
struct Values {
  void* data = nullptr;
  Type type = Type::fp32;

  DNNSWEEP_DEVICE Pack load(Segment segment, float beyond = 0) const {
    if (type == Type::fp32) return as<float>().load(segment, beyond);
    return type == Type::bf16 ? as<__nv_bfloat16>().load(segment, beyond)
                              : as<__half>().load(segment, beyond);
  }
  DNNSWEEP_DEVICE void store(Segment segment, const Pack& pack) const {
    if (type == Type::fp32) return as<float>().store(segment, pack);
    return type == Type::bf16 ? as<__nv_bfloat16>().store(segment, pack) : as<__half>().store(segment, pack);
  }
  DNNSWEEP_DEVICE float operator[](Index at) const { return load({at})[0]; }

  template <class T>
  DNNSWEEP_DEVICE Elements<T> as() const {
    return {static_cast<T*>(data)};
  }
};

/// Lets one launch serve many tensors. Each entry owns the packs from its `first_pack` to the next one's.
template <class Entry>
struct Table {
  const Entry* entries = nullptr;
  int count = 0;

  DNNSWEEP_DEVICE Entry owner_of(Index pack) const {
    int low = 0;
    for (int high = count; high - low > 1;) {
      const int middle = (low + high) / 2;
      if (entries[middle].first_pack <= pack) {
        low = middle;
      } else {
        high = middle;
      }
    }
    return entries[low];
  }
};

}  // namespace dnnsweep::cudnn
