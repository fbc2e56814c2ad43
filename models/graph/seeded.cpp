#include "models/graph/seeded.hpp"

#include <cmath>

namespace dnnsweep {
namespace {

template <class T, class Convert>
void draw(const Tensor& tensor, std::int64_t seed, std::int64_t begin, std::span<T> out, Convert convert) {
  const Fill& fill = tensor.fill;
  const std::int64_t row = tensor.shape.back();
  for (std::int64_t at = 0; at < std::ssize(out); ++at) {
    const std::int64_t i = begin + at;
    const std::int64_t gaps = fill.row_gap == 0 ? 0 : i / row * fill.row_gap;
    out[at] = convert(static_cast<std::int64_t>(seeded_bits(seed, fill.stream, fill.first + i + gaps)));
  }
}

}  // namespace

void fill_values(const Tensor& tensor, std::int64_t seed, std::int64_t begin, std::span<float> values) {
  const Fill& fill = tensor.fill;
  draw(tensor, seed, begin, values, [&](std::int64_t bits) {
    return static_cast<float>(fill.offset + fill.scale * (static_cast<double>(bits) * 0x1p-23 - 1));
  });
  if (fill.rounded) {
    for (float& value : values) value = std::nearbyint(value);
  }
  if (fill.row_scales.empty()) return;
  const std::int64_t row = tensor.size() / tensor.shape.front();
  for (std::int64_t at = 0; at < std::ssize(values); ++at) values[at] *= fill.row_scales[(begin + at) / row];
}

void fill_indices(const Tensor& tensor, std::int64_t seed, std::int64_t begin,
                  std::span<std::int32_t> indices) {
  draw(tensor, seed, begin, indices,
       [&](std::int64_t bits) { return static_cast<std::int32_t>((bits * tensor.fill.classes) >> 24); });
}

}  // namespace dnnsweep
