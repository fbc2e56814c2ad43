#include "models/case.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "models/family.hpp"
#include "models/graph/seeded.hpp"

namespace dnnsweep {
namespace {

using Kind = ValueType::Kind;

static_assert(std::ranges::all_of(key_table,
                                  [](const KeyInfo& key) {
                                    return key.role != KeyRole::hyperparameter || key.name == "digest" ||
                                           key.type.kind != Kind::integer ||
                                           (key.type.min >= 0 && key.type.max <= ValueType::size().max);
                                  }),
              "A Case stores an integer hyperparameter in 32 bits, with 0 for unset.");

/// Calls `visit` with a pointer to the member of Settings that stores the key. False if there is none.
bool visit_setting(Key key, const auto& visit) {
  const auto stored_in = [&](Key stored, auto member) {
    if (key == stored) visit(member);
    return key == stored;
  };
  return stored_in(Key::mode, &Settings::mode) || stored_in(Key::precision, &Settings::precision) ||
         stored_in(Key::optimizer, &Settings::optimizer) ||
         stored_in(Key::learning_rate, &Settings::learning_rate) || stored_in(Key::seed, &Settings::seed) ||
         stored_in(Key::ranks, &Settings::ranks) || stored_in(Key::feed, &Settings::feed);
}

bool has_default(const Case& spec, Key key) {
  if (!is_hyperparameter(key)) return spec.get(key) == Case().get(key);
  const Hyperparameter* declared = spec.has(Key::model) ? family_of(spec).find(key) : nullptr;
  return declared && spec.get(key) == declared->default_value();
}

std::string join_id(const Case& spec, const auto& includes) {
  std::string id;
  for (const Key key : all_keys) {
    if (!includes(key)) continue;
    if (!id.empty()) id += '/';
    if (key_info(key).id_form == IdForm::named) id.append(key_info(key).name) += '=';
    id += to_text(spec.get(key));
  }
  return id;
}

template <class Number>
Value parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? Value(number) : Value(text);
}

/// One part of an id: `key=value`, or a bare choice of a key that no earlier part has `given`.
std::pair<Key, Value> parse_part(std::string_view part, const KeySet& given) {
  if (const auto equals = part.find('='); equals != std::string_view::npos) {
    if (const auto key = from_name<Key>(part.substr(0, equals))) {
      const std::string_view text = part.substr(equals + 1);
      const bool real = key_info(*key).type.kind == Kind::real;
      return {*key, real ? parse_number<double>(text) : parse_number<std::int64_t>(text)};
    }
  }
  for (const Key key : all_keys) {
    if (key_info(key).id_form != IdForm::bare || given[static_cast<std::size_t>(key)]) continue;
    if (std::ranges::count(choices(key), part) != 0) return {key, part};
  }
  throw ModelError(fmt::format("'{}' is no part of a case id", part));
}

}  // namespace

Value Case::get(Key key) const {
  if (key_info(key).role == KeyRole::training && !settings_.training()) return {};
  if (key == Key::batch && requests_max_batch()) return max_batch;
  Value value;
  const auto read = [&]<class Stored>(Stored Settings::* member) {
    if constexpr (Named<Stored>) {
      value = name_of(settings_.*member);
    } else {
      value = settings_.*member;
    }
  };
  if (visit_setting(key, read)) return value;
  if (key == Key::args) return args_.empty() ? Value() : Value(std::string_view(args_));
  if (key_info(key).type.kind == Kind::real) {
    const double real = reals_.at(real_keys_before(static_cast<std::size_t>(key)));
    return real == 0 ? Value() : Value(real);
  }
  const std::int64_t stored = (*this)[key];
  if (stored == 0 && integers_.at(static_cast<std::size_t>(key)) != zero) return {};
  return key_info(key).type.kind == Kind::integer ? Value(stored) : Value(choices(key)[stored - 1]);
}

void Case::set(Key key, const Value& value) {
  const auto index = static_cast<std::size_t>(key);
  if (key == Key::batch && value == Value(max_batch)) {
    integers_.at(index) = searched;
    return;
  }
  const bool reset = value.index() == 0;
  const Value checked = reset ? value : checked_value(key_info(key), value);
  const auto* word = std::get_if<std::string_view>(&checked);
  const auto choice = word ? std::ranges::find(choices(key), *word) - choices(key).begin() : 0;
  const auto write = [&]<class Stored>(Stored Settings::* member) {
    if (reset) {
      settings_.*member = Settings().*member;
    } else if constexpr (Named<Stored>) {
      settings_.*member = static_cast<Stored>(choice);
    } else {
      settings_.*member = std::get<Stored>(checked);
    }
  };
  if (visit_setting(key, write)) return;
  if (key == Key::digest) {
    digest_ = reset ? 0 : std::get<std::int64_t>(checked);
  } else if (key == Key::args) {
    args_ = to_text(checked);
  } else if (key_info(key).type.kind == Kind::real) {
    reals_.at(real_keys_before(index)) = to_number(checked);
  } else {
    const auto number = static_cast<std::int32_t>(word ? choice + 1 : to_number(checked));
    integers_.at(index) = number == 0 && !reset ? zero : number;
  }
}

Case Case::with(Key key, const Value& value) const {
  Case changed = *this;
  changed.set(key, value);
  return changed;
}

bool Case::id_includes(Key key) const {
  return has(key) && (key_info(key).default_in != DefaultIn::no_id || !has_default(*this, key));
}

std::string Case::id() const {
  return join_id(*this, [&](Key key) { return id_includes(key); });
}

Case Case::from_id(std::string_view id) {
  Case parsed;
  KeySet given;
  for (std::size_t begin = 0; begin <= id.size();) {
    const std::size_t end = std::min(id.find('/', begin), id.size());
    const auto [key, value] = parse_part(id.substr(begin, end - begin), given);
    parsed.set(key, value);
    given.set(static_cast<std::size_t>(key));
    begin = end + 1;
  }
  return complete(parsed);
}

bool Case::operator==(const Case& other) const {
  if (integers_ != other.integers_ || reals_ != other.reals_ || digest_ != other.digest_ ||
      args_ != other.args_)
    return false;
  return settings_ == other.settings_ ||
         std::ranges::all_of(all_keys, [&](Key key) { return get(key) == other.get(key); });
}

std::size_t Case::hash() const {
  std::uint64_t hash = 0;
  for (const Key key : all_keys) {
    const bool compact = is_hyperparameter(key) && key_info(key).type.kind != Kind::real && key != Key::args;
    hash = mix(hash + (compact ? static_cast<std::uint64_t>((*this)[key]) : std::hash<Value>{}(get(key))));
  }
  return hash;
}

std::string partial_id(const Case& spec, const KeySet& keys) {
  return join_id(spec, [&](Key key) { return keys[static_cast<std::size_t>(key)] && spec.id_includes(key); });
}

KeySet short_id_keys(const Case& spec) {
  KeySet keys;
  for (const Key key : all_keys) {
    keys[static_cast<std::size_t>(key)] =
        spec.has(key) && (key_info(key).default_in == DefaultIn::every_id || !has_default(spec, key));
  }
  return keys;
}

std::string short_id(const Case& spec) { return partial_id(spec, short_id_keys(spec)); }

}  // namespace dnnsweep
