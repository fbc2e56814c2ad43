#include "tests/backends/cudnn/mock/array.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "tests/backends/cudnn/mock/refusal.hpp"

namespace dnnsweep::mock {
namespace {

// The conversions are written out, and not taken from CUDA's headers, so that they check the kernels' own.

/// Rounds to the nearest value whose last `dropped` bits are 0, and to the even one of two.
float drop_bits(float value, int dropped) {
  if (std::isnan(value)) return NAN;
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t below_half = (1U << (dropped - 1)) - 1;
  return std::bit_cast<float>((bits + below_half + ((bits >> dropped) & 1)) >> dropped << dropped);
}

constexpr float smallest_normal_fp16 = 0x1p-14F;
constexpr float largest_fp16 = 65504;

float round_to_fp16(float value) {
  // The last bit of a float just above 0.5 is worth 2^-24, as that of a subnormal fp16 is.
  if (std::abs(value) < smallest_normal_fp16) return std::copysign((std::abs(value) + 0.5F) - 0.5F, value);
  const float rounded = drop_bits(value, 13);
  return std::abs(rounded) > largest_fp16 ? std::copysign(INFINITY, value) : rounded;
}

struct Fp16 {
  explicit Fp16(float exact) {
    const auto wide = std::bit_cast<std::uint32_t>(exact);
    const std::uint32_t magnitude = wide & 0x7FFFFFFF;
    if (!std::isfinite(exact))
      bits = std::isnan(exact) ? 0x7FFF : 0x7C00;
    else if (std::abs(exact) < smallest_normal_fp16)
      bits = static_cast<std::uint16_t>(std::abs(exact) * 0x1p24F);
    else
      bits = (magnitude >> 13) - ((127 - 15) << 10);
    bits |= (wide >> 16) & 0x8000;
  }
  explicit operator float() const {
    const std::uint32_t magnitude = bits & 0x7FFF;
    float value = std::bit_cast<float>((magnitude + ((127 - 15) << 10)) << 13);
    if (magnitude < 0x400) value = static_cast<float>(magnitude) * 0x1p-24F;
    if (magnitude >= 0x7C00) value = magnitude == 0x7C00 ? INFINITY : NAN;
    return bits & 0x8000 ? -value : value;
  }
  std::uint16_t bits;
};

struct Bf16 {
  explicit Bf16(float exact) : bits(std::bit_cast<std::uint32_t>(exact) >> 16) {}
  explicit operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
  std::uint16_t bits;
};

float round_to_fp8(float value) {
  constexpr float smallest_normal = 0x1p-6F, subnormal_step = 0x1p-9F, largest = 448;
  if (std::abs(value) < smallest_normal) return std::nearbyint(value / subnormal_step) * subnormal_step;
  return std::clamp(drop_bits(value, 20), -largest, largest);
}

/// E4M3.
struct Fp8 {
  explicit Fp8(float exact) {
    const int exponent = std::max(std::ilogb(exact), -6);
    const auto steps = static_cast<int>(std::ldexp(std::abs(exact), 3 - exponent));
    bits = std::isnan(exact) ? 0x7F : (exponent + 6) * 8 + steps + (std::signbit(exact) ? 0x80 : 0);
  }
  explicit operator float() const {
    if ((bits & 0x7F) == 0x7F) return NAN;
    const int exponent = bits >> 3 & 15, fraction = bits & 7;
    const float value = exponent == 0 ? std::ldexp(fraction, -9) : std::ldexp(8 + fraction, exponent - 10);
    return bits & 0x80 ? -value : value;
  }
  std::uint8_t bits;
};

void with_elements(const View& view, const auto& use) {
  void* address = const_cast<void*>(view.address);
  switch (view.type) {
    case Type::fp16:
      return use(static_cast<Fp16*>(address));
    case Type::bf16:
      return use(static_cast<Bf16*>(address));
    case Type::int8:
      return use(static_cast<std::int8_t*>(address));
    case Type::fp8:
      return use(static_cast<Fp8*>(address));
    case Type::int32:
      return use(static_cast<std::int32_t*>(address));
    case Type::boolean:
      return use(static_cast<std::uint8_t*>(address));
    default:
      return use(static_cast<float*>(address));
  }
}

/// Calls visit(index in row-major order, offset in memory) for each element.
void for_each_element(const View& view, const auto& visit) {
  Sizes sizes = {1}, strides = {0};  // with adjacent axes joined where they can be
  for (std::size_t axis = 0; axis < view.sizes.size(); ++axis) {
    if (view.sizes[axis] == 1) continue;
    if (sizes.back() == 1 || strides.back() == view.strides[axis] * view.sizes[axis]) {
      sizes.back() *= view.sizes[axis];
      strides.back() = view.strides[axis];
    } else {
      sizes.push_back(view.sizes[axis]);
      strides.push_back(view.strides[axis]);
    }
  }
  const Index length = sizes.back(), step = strides.back(), count = count_of(sizes);
  Sizes at(sizes.size());
  for (Index place = 0, offset = 0; place < count; place += length) {
    for (Index i = 0; i < length; ++i) visit(place + i, offset + i * step);
    for (Index axis = std::ssize(sizes) - 2; axis >= 0; --axis) {
      offset += strides[axis];
      if (++at[axis] < sizes[axis]) break;
      offset -= strides[axis] * sizes[axis];
      at[axis] = 0;
    }
  }
}

}  // namespace

std::size_t bytes_of(Type type) {
  if (type == Type::boolean || type == Type::int8 || type == Type::fp8) return 1;
  return type == Type::fp16 || type == Type::bf16 ? 2 : 4;
}

Index count_of(const Sizes& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Index{1}, std::multiplies());
}

Sizes packed_strides(const Sizes& sizes) {
  Sizes strides(sizes.size());
  std::exclusive_scan(sizes.rbegin(), sizes.rend(), strides.rbegin(), Index{1}, std::multiplies());
  return strides;
}

Array Array::permuted(const Sizes& order) const {
  const Sizes strides = packed_strides(sizes);
  View view{.address = values.data()};
  for (const Index axis : order) {
    view.sizes.push_back(sizes.at(axis));
    view.strides.push_back(strides.at(axis));
  }
  return view.read();
}

Array Array::transposed() const {
  Sizes order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.back(), order.at(order.size() - 2));
  return permuted(order);
}

Array Array::broadcast(const Sizes& shape) const {
  View view{.sizes = shape, .strides = packed_strides(sizes), .address = values.data()};
  require(sizes.size() == shape.size(), "operands have {} and {} axes", sizes.size(), shape.size());
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    require(sizes[axis] == 1 || sizes[axis] == shape[axis], "axis {} cannot be broadcast", axis);
    if (sizes[axis] == 1) view.strides[axis] = 0;
  }
  return view.read();
}

Array Array::reshaped(Sizes shape) && {
  require(count_of(shape) == count(), "{} values were computed for a tensor of {}", count(), count_of(shape));
  sizes = std::move(shape);
  return std::move(*this);
}

Array Array::rounded(Type type) && {
  if (type == Type::fp16)
    std::ranges::transform(values, values.begin(), [](float v) { return round_to_fp16(v); });
  if (type == Type::bf16)
    std::ranges::transform(values, values.begin(), [](float v) { return drop_bits(v, 16); });
  if (type == Type::fp8) std::ranges::transform(values, values.begin(), round_to_fp8);
  if (type == Type::int8)
    std::ranges::transform(values, values.begin(),
                           [](float v) { return std::nearbyint(std::clamp(v, -128.F, 127.F)); });
  if (type == Type::tf32)
    std::ranges::transform(values, values.begin(), [](float v) { return drop_bits(v, 13); });
  return std::move(*this);
}

Index View::span() const {
  Index last = 0;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) last += (sizes[axis] - 1) * strides[axis];
  return last + 1;
}

Region View::region() const { return {name, address, address ? span() * bytes_of(type) : 0}; }

void View::check() const {
  require(address != nullptr, "{} is null", name);
  region().check(bytes_of(type));
}

void View::check_writable() const {
  check();
  std::vector<std::pair<Index, Index>> axes;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis)
    if (sizes[axis] > 1) axes.emplace_back(strides[axis], sizes[axis]);
  std::ranges::sort(axes);
  Index reach = 1;
  for (const auto& [stride, size] : axes) {
    require(stride >= reach, "the strides of {} make its elements overlap", name);
    reach += (size - 1) * stride;
  }
}

Array View::read() const {
  Array result(sizes);
  with_elements(*this, [&](const auto* elements) {
    for_each_element(*this, [&](Index i, Index at) { result[i] = static_cast<float>(elements[at]); });
  });
  return result;
}

void View::write(Array values, float alpha, float beta) const {
  values = std::move(values).reshaped(sizes);
  if (alpha != 1)
    for (float& value : values.values) value *= alpha;
  if (beta != 0) {
    const Array prior = read();
    for (Index i = 0; i < prior.count(); ++i) values[i] += beta * prior[i];
  }
  const Array exact = std::move(values).rounded(type);
  with_elements(*this, [&]<class Element>(Element* elements) {
    for_each_element(*this, [&](Index i, Index at) { elements[at] = static_cast<Element>(exact[i]); });
  });
}

}  // namespace dnnsweep::mock
