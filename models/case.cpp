#include "models/case.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "models/family.hpp"

namespace dnnsweep {
namespace {

template <Named E>
constexpr auto names_of = names(E{});

int choice_index(Key key, const Value& value) {
  const auto words = choices(key);
  const auto* word = std::get_if<std::string_view>(&value);
  const auto found = word ? std::ranges::find(words, *word) : words.end();
  if (found == words.end()) {
    throw ModelError(
        fmt::format("{} must be one of {}, not '{}'", name_of(key), fmt::join(words, ", "), to_text(value)));
  }
  return static_cast<int>(found - words.begin());
}

std::int64_t whole_number(Key key, const Value& value, std::int64_t least, std::int64_t most) {
  const auto* number = std::get_if<std::int64_t>(&value);
  if (!number || *number < least || *number > most) {
    throw ModelError(fmt::format("{} must be a whole number from {} to {}, not '{}'", name_of(key), least,
                                 most, to_text(value)));
  }
  return *number;
}

double rate(const Value& value) {
  double number = 0;
  if (const auto* whole = std::get_if<std::int64_t>(&value)) number = static_cast<double>(*whole);
  if (const auto* real = std::get_if<double>(&value)) number = *real;
  if (!std::isfinite(number) || number <= 0) {
    throw ModelError(fmt::format("learning_rate must be a number above 0, not '{}'", to_text(value)));
  }
  return number;
}

template <class Number>
Value parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? Value(number) : Value(text);
}

/// Sets the key that one part of an id stands for: `key=number`, or a word that no earlier part has claimed.
Key set_from_part(Case& parsed, std::string_view part, std::optional<Key> previous) {
  if (const auto equals = part.find('='); equals != std::string_view::npos) {
    if (const auto key = from_name<Key>(part.substr(0, equals))) {
      const std::string_view text = part.substr(equals + 1);
      parsed.set(*key,
                 key == Key::learning_rate ? parse_number<double>(text) : parse_number<std::int64_t>(text));
      return *key;
    }
  }
  for (const Key key : all_keys) {
    if (key > previous && std::ranges::count(choices(key), part) != 0) {
      parsed.set(key, part);
      return key;
    }
  }
  throw ModelError(fmt::format("'{}' is no part of a case id", part));
}

}  // namespace

std::span<const std::string_view> choices(Key key) {
  switch (key) {
    case Key::model:
      return model_names();
    case Key::block:
      return names_of<Block>;
    case Key::cell:
      return names_of<Cell>;
    case Key::mode:
      return names_of<Mode>;
    case Key::precision:
      return names_of<Precision>;
    case Key::optimizer:
      return names_of<Optimizer>;
    default:
      return {};
  }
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

Value Case::get(Key key) const {
  switch (key) {
    case Key::mode:
      return name_of(settings_.mode);
    case Key::precision:
      return name_of(settings_.precision);
    case Key::optimizer:
      return settings_.training() ? Value(name_of(settings_.optimizer)) : Value();
    case Key::learning_rate:
      return settings_.training() ? Value(settings_.learning_rate) : Value();
    case Key::seed:
      return settings_.seed;
    default:
      const std::int64_t stored = (*this)[key];
      if (stored == 0) return {};
      return choices(key).empty() ? Value(stored) : Value(choices(key)[stored - 1]);
  }
}

void Case::set(Key key, const Value& value) {
  const bool reset = value.index() == 0;
  constexpr Settings defaults;
  switch (key) {
    case Key::mode:
      settings_.mode = reset ? defaults.mode : Mode{choice_index(key, value)};
      break;
    case Key::precision:
      settings_.precision = reset ? defaults.precision : Precision{choice_index(key, value)};
      break;
    case Key::optimizer:
      settings_.optimizer = reset ? defaults.optimizer : Optimizer{choice_index(key, value)};
      break;
    case Key::learning_rate:
      settings_.learning_rate = reset ? defaults.learning_rate : rate(value);
      break;
    case Key::seed:
      settings_.seed =
          reset ? defaults.seed : whole_number(key, value, 0, std::numeric_limits<std::int64_t>::max());
      break;
    default:
      std::int32_t& stored = values_.at(static_cast<std::size_t>(key));
      if (reset) {
        stored = 0;
      } else if (choices(key).empty()) {
        stored =
            static_cast<std::int32_t>(whole_number(key, value, 1, std::numeric_limits<std::int32_t>::max()));
      } else {
        stored = choice_index(key, value) + 1;
      }
  }
}

std::string Case::id() const {
  std::string id;
  for (const Key key : all_keys) {
    const Value value = get(key);
    if (value.index() == 0) continue;
    if (!id.empty()) id += '/';
    if (choices(key).empty()) id.append(name_of(key)) += '=';
    id += to_text(value);
  }
  return id;
}

Case Case::from_id(std::string_view id) {
  Case parsed;
  std::optional<Key> previous;
  for (std::size_t begin = 0; begin <= id.size();) {
    const std::size_t end = std::min(id.find('/', begin), id.size());
    previous = set_from_part(parsed, id.substr(begin, end - begin), previous);
    begin = end + 1;
  }
  return complete(parsed);
}

bool Case::operator==(const Case& other) const {
  return std::ranges::all_of(all_keys, [&](Key key) { return get(key) == other.get(key); });
}

std::string short_id(const Case& spec) {
  const Case defaults;
  std::string id = spec.id();
  for (const Key key : {Key::seed, Key::learning_rate, Key::optimizer, Key::precision}) {
    if (spec.get(key) != defaults.get(key)) continue;
    const std::string label = choices(key).empty() ? fmt::format("{}=", name_of(key)) : "";
    const std::string part = "/" + label + to_text(spec.get(key));
    id.erase(id.rfind(part), part.size());
  }
  return id;
}

}  // namespace dnnsweep
