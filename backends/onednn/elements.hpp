// The types of an activation's elements, and functions on them that a compiler can vectorise.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace dnnsweep::onednn {

enum class Bf16 : std::uint16_t {};
enum class Fp16 : std::uint16_t {};
enum class E4m3 : std::uint8_t {};

inline float load(float x) { return x; }
inline void store(float& to, float x) { to = x; }

inline float load(Bf16 x) { return std::bit_cast<float>(static_cast<std::uint32_t>(x) << 16); }

/// Rounds to nearest, ties to even.
inline void store(Bf16& to, float x) {
  const auto bits = std::bit_cast<std::uint32_t>(x);
  to = static_cast<Bf16>(std::isnan(x) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

/// No step passes through a subnormal float, as those are flushed to zero.
inline float load(Fp16 x) {
  const auto bits = static_cast<std::uint32_t>(x);
  const std::uint32_t magnitude = bits & 0x7FFF;
  const std::uint32_t bias = magnitude >= 0x7C00 ? 224 << 23 : 112 << 23;
  const float value = magnitude < 0x400 ? static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F
                                        : std::bit_cast<float>((magnitude << 13) + bias);
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(value) | (bits & 0x8000) << 16);
}

/// Rounds to nearest, ties to even, and overflows to infinity.
inline void store(Fp16& to, float x) {
  const float size = std::abs(x);
  const auto bits = std::bit_cast<std::uint32_t>(size);
  // Next to one half, floats are as far apart as fp16's subnormals, so the addition does their rounding.
  const std::uint32_t subnormal =
      std::bit_cast<std::uint32_t>(size + 0.5F) - std::bit_cast<std::uint32_t>(0.5F);
  const std::uint32_t normal = (bits - (112 << 23) + 0xFFF + (bits >> 13 & 1)) >> 13;
  const std::uint32_t magnitude = size < 0x1p-14F ? subnormal : std::min<std::uint32_t>(normal, 0x7C00);
  to = static_cast<Fp16>(std::isnan(x) ? 0x7E00
                                       : magnitude | (std::bit_cast<std::uint32_t>(x) >> 16 & 0x8000));
}

/// Saturates, and rounds to nearest, ties to even.
inline void store(std::int8_t& to, float x) {
  constexpr float rounder = 0x1.8p23F;  // adding it leaves the nearest integer in the low bits
  x = x > -128 ? x : -128;
  to = static_cast<std::int8_t>(std::bit_cast<std::uint32_t>((x < 127 ? x : 127) + rounder));
}

/// Saturates at 448, which oneDNN's conversion does not, and rounds to nearest, ties to even.
inline void store(E4m3& to, float x) {
  const float size = std::abs(x) < 448 ? std::abs(x) : 448;
  const auto bits = std::bit_cast<std::uint32_t>(size);
  // Next to 2^14, floats are as far apart as E4M3's subnormals.
  const std::uint32_t subnormal =
      std::bit_cast<std::uint32_t>(size + 0x1p14F) - std::bit_cast<std::uint32_t>(0x1p14F);
  const std::uint32_t normal = (bits - (120 << 23) + 0x7FFFF + (bits >> 20 & 1)) >> 20;
  const std::uint32_t magnitude = size < 0x1p-6F ? subnormal : normal;
  to = static_cast<E4m3>(std::isnan(x) ? 0x7F : magnitude | (std::bit_cast<std::uint32_t>(x) >> 24 & 0x80));
}

/// e^x for x <= 0, within 3e-7 of its value; 0 where that is below the normal floats.
inline float exp_of_negative(float x) {
  constexpr float rounder = 0x1.8p23F;  // adding it leaves the nearest integer in the low bits
  const float shifted = x * 1.44269504F + rounder;
  const float twos = shifted - rounder;
  const float r = x - twos * 0.693359375F + twos * 2.12194440e-4F;  // ln 2 in two parts, the first exact
  const float tail = 1.F / 6 + r * (1.F / 24 + r * (1.F / 120 + r * (1.F / 720)));
  const float series = 1 + r * (1 + r * (0.5F + r * tail));
  return x < -87 ? 0 : series * std::bit_cast<float>((std::bit_cast<std::uint32_t>(shifted) + 127) << 23);
}

/// ln(1 + x) for 0 <= x <= 1, as 2 atanh(x / (2 + x)).
inline float log1p_of_fraction(float x) {
  const float s = x / (2 + x);
  const float q = s * s;
  return 2 * s * (1 + q * (1.F / 3 + q * (1.F / 5 + q * (1.F / 7 + q * (1.F / 9 + q * (1.F / 11))))));
}

/// The normaliser of a softmax: the exponentials are taken of x - peak, and add up to `total`.
struct Exponentials {
  float peak = 0;
  float total = 0;
};

/// Writes e^(scale * (x - peak)) for each x, in place if `to` is `from`.
template <class T>
Exponentials exponentiate(const T* from, std::int64_t count, float scale, float* to) {
  float peak = load(from[0]);
#pragma omp simd reduction(max : peak)
  for (std::int64_t i = 0; i < count; ++i) peak = peak > load(from[i]) ? peak : load(from[i]);
  float total = 0;
#pragma omp simd reduction(+ : total)
  for (std::int64_t i = 0; i < count; ++i) total += to[i] = exp_of_negative(scale * (load(from[i]) - peak));
  return {peak, total};
}

/// to = factor * from, across types.
template <class From, class To>
void convert(const From* from, std::int64_t count, To* to, float factor = 1) {
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) store(to[i], factor * load(from[i]));
}

template <class From, class To>
void accumulate(const From* term, std::int64_t count, To* total) {
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) store(total[i], load(total[i]) + load(term[i]));
}

}  // namespace dnnsweep::onednn
