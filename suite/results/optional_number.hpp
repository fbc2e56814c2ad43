// An optional number in 8 bytes, where std::optional takes 16. A row has over forty.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <optional>

namespace dnnsweep {

/// Converts to and from std::optional<T> and compares as it does. One bit pattern means absent: the lowest
/// integer, or a signalling NaN, which neither arithmetic nor parsing gives.
template <class T>
class OptionalNumber {
  template <class U>
  static constexpr bool is_plain = std::is_arithmetic_v<U> || std::same_as<U, std::nullopt_t>;

 public:
  using value_type = T;

  OptionalNumber() = default;
  template <std::convertible_to<std::optional<T>> U>
  OptionalNumber(const U& number) {
    if (const std::optional<T> given = number) value_ = *given;
  }

  std::optional<T> get() const { return has_value() ? std::optional(value_) : std::nullopt; }
  operator std::optional<T>() const { return get(); }
  bool has_value() const { return std::bit_cast<std::uint64_t>(value_) != absent; }
  explicit operator bool() const { return has_value(); }
  const T& operator*() const { return value_; }
  T& operator*() { return value_; }
  T value() const { return get().value(); }
  T value_or(T other) const { return has_value() ? value_ : other; }
  void reset() { *this = {}; }

  bool operator==(const OptionalNumber& other) const { return get() == other.get(); }
  auto operator<=>(const OptionalNumber& other) const { return get() <=> other.get(); }
  // Without these, std::optional would take an absent OptionalNumber for a value.
  bool operator==(const std::optional<T>& other) const { return get() == other; }
  auto operator<=>(const std::optional<T>& other) const { return get() <=> other; }
  template <class U>
    requires is_plain<U>
  bool operator==(U other) const {
    return get() == other;
  }
  template <class U>
    requires is_plain<U>
  auto operator<=>(U other) const {
    return get() <=> other;
  }

 private:
  static constexpr std::uint64_t absent = std::integral<T> ? 0x8000'0000'0000'0000 : 0x7ff4'0000'0000'0001;
  T value_ = std::bit_cast<T>(absent);
};

using OptionalReal = OptionalNumber<double>;
using OptionalInteger = OptionalNumber<std::int64_t>;

}  // namespace dnnsweep
