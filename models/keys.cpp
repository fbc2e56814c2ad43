#include "models/keys.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "models/interned_string.hpp"

namespace dnnsweep {
namespace {

Value checked_choice(const KeyInfo& key, const Value& value) {
  const auto words = key.type.choices();
  const auto* word = std::get_if<std::string_view>(&value);
  const auto found = word ? std::ranges::find(words, *word) : words.end();
  if (found != words.end()) return *found;
  throw ModelError(
      fmt::format("{} must be one of {}, not '{}'", key.name, fmt::join(words, ", "), to_text(value)));
}

Value checked_integer(const KeyInfo& key, const Value& value) {
  const auto* number = std::get_if<std::int64_t>(&value);
  if (number && *number >= key.type.min && *number <= key.type.max) return value;
  throw ModelError(fmt::format("{} must be an integer from {} to {}, not '{}'", key.name, key.type.min,
                               key.type.max, to_text(value)));
}

Value checked_real(const KeyInfo& key, const Value& value) {
  const double number = to_number(value);
  if (std::isfinite(number) && number > 0) return number;
  throw ModelError(fmt::format("{} must be a number above 0, not '{}'", key.name, to_text(value)));
}

/// It has only characters that an id can hold.
Value checked_text(const KeyInfo& key, const Value& value) {
  const std::string text = to_text(value);
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) || std::string_view("_-.%:+[~]").find(static_cast<char>(c)) != std::string::npos;
  };
  if (text.find(':') != std::string::npos && !text.starts_with('-') && !text.starts_with('+') &&
      std::ssize(text) <= key.type.max && std::ranges::all_of(text, is_allowed))
    return std::string_view(InternedString(text).str());
  throw ModelError(fmt::format("{} must be like depth:4+width:64, not '{}'", key.name, text));
}

}  // namespace

std::span<const std::string_view> ValueType::boolean_names() {
  static constexpr auto all = name_list("false", "true");
  return all;
}

std::span<const std::string_view> choices(Key key) {
  const auto list = key_info(key).type.choices;
  return list ? list() : std::span<const std::string_view>();
}

std::string to_text(const Value& value) {
  return std::visit(
      []<class Each>(const Each& each) {
        if constexpr (std::is_same_v<Each, std::monostate>) {
          return std::string();
        } else {
          return fmt::to_string(each);
        }
      },
      value);
}

double to_number(const Value& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return static_cast<double>(*integer);
  const auto* real = std::get_if<double>(&value);
  return real ? *real : 0;
}

std::optional<std::string_view> canonical_boolean(std::string_view word) {
  if (word == "true" || word == "yes" || word == "on") return "true";
  if (word == "false" || word == "no" || word == "off") return "false";
  return std::nullopt;
}

Value checked_value(const KeyInfo& key, const Value& value) {
  using enum ValueType::Kind;
  if (key.type.kind == integer) return checked_integer(key, value);
  if (key.type.kind == real) return checked_real(key, value);
  if (key.type.kind == text) return checked_text(key, value);
  const auto spelled = key.type.kind == boolean ? canonical_boolean(to_text(value)) : std::nullopt;
  return checked_choice(key, spelled ? Value(*spelled) : value);
}

}  // namespace dnnsweep
