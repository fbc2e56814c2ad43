// A case: one model with its hyperparameters, and how it is run.
#pragma once

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>
#include <string>
#include <string_view>

#include "models/interned_string.hpp"
#include "models/keys.hpp"

namespace dnnsweep {

/// The number of keys with real values among the first `end` of the table.
constexpr std::size_t real_keys_before(std::size_t end) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < end; ++i) count += key_table[i].type.kind == ValueType::Kind::real ? 1 : 0;
  return count;
}

using KeySet = std::bitset<all_keys.size()>;

class Case {
 public:
  /// The `name` column, and the keys in which cases of that name differ; see labels.hpp. Neither is part of
  /// the id, the hash or equality.
  InternedString name;
  KeySet varies_under_name;

  /// An unset Value where the key is unset, or is a training key outside training.
  Value get(Key key) const;
  /// Throws ModelError as checked_value() does. An unset Value restores the default.
  void set(Key key, const Value& value);

  bool has(Key key) const { return get(key).index() != 0; }
  std::string_view model() const { return std::get<std::string_view>(get(Key::model)); }
  const Settings& settings() const { return settings_; }

  /// An integer hyperparameter or the batch; 0 where unset. A request for the largest batch is built, planned
  /// and sharded with the smallest.
  std::int64_t operator[](Key key) const {
    if (key == Key::digest) return digest_;
    const std::int64_t stored = integers_.at(static_cast<std::size_t>(key));
    return stored == searched ? settings_.rank_count() : std::max<std::int64_t>(stored, 0);
  }
  bool requests_max_batch() const { return integers_[static_cast<std::size_t>(Key::batch)] == searched; }
  Case with(Key key, const Value& value) const;
  /// A hyperparameter that is a choice.
  template <Named E>
  E choice(Key key) const {
    return static_cast<E>((*this)[key] - 1);
  }
  /// A boolean hyperparameter.
  bool is_true(Key key) const { return get(key) == Value(std::string_view("true")); }

  /// Readable, free of spaces and commas, and made from the values alone, such as
  /// fc/layers=4/nodes=32/input=2000/output=1000/batch=64/train/fp32/rmsprop/learning_rate=0.001/seed=42
  std::string id() const;
  /// Whether id() includes the key.
  bool id_includes(Key key) const;
  /// The inverse of id(). Throws ModelError.
  static Case from_id(std::string_view id);

  bool operator==(const Case& other) const;
  /// The same for equal cases. It may differ between releases.
  std::size_t hash() const;

 private:
  static constexpr std::int32_t searched = -1;  // stands for max_batch
  static constexpr std::int32_t zero = -2;      // stands for a value of 0

  // The keys that Settings lacks. A choice is stored as its index plus 1, so that 0 always means unset.
  std::array<std::int32_t, all_keys.size()> integers_{};
  std::array<double, real_keys_before(all_keys.size())> reals_{};
  std::int64_t digest_ = 0;
  InternedString args_;
  Settings settings_;
};

/// The parts of the id that have one of `keys`.
std::string partial_id(const Case& spec, const KeySet& keys);
/// The keys of the id but a default precision, optimizer, learning rate or seed.
KeySet short_id_keys(const Case& spec);
/// The id with only those keys. Case::from_id reads it too.
std::string short_id(const Case& spec);

}  // namespace dnnsweep
