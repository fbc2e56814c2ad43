// The spelling of enumerations in configs, results and the protocol.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string_view>

namespace dnnsweep {

/// An enumeration is named by an overload of `names(E)` beside it, which lists its values in order.
template <class E>
concept Named = requires(E value) { names(value); };

template <class... Text>
constexpr auto name_list(Text... text) {
  return std::array<std::string_view, sizeof...(Text)>{text...};
}

template <Named E>
constexpr std::string_view name_of(E value) {
  return names(value).at(static_cast<std::size_t>(value));
}

/// Follows a switch that returns for every value and has no default, so that a new value does not compile
/// until each such switch handles it.
template <Named E>
[[noreturn]] void unknown_value(E /*value*/) {
  throw std::logic_error("a value is outside its enumeration");
}

template <Named E>
constexpr std::optional<E> from_name(std::string_view name) {
  const auto all = names(E{});
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i] == name) return static_cast<E>(i);
  }
  return std::nullopt;
}

}  // namespace dnnsweep
