// A case: one model with its hyperparameters, and how it is run.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "models/graph/settings.hpp"

namespace dnnsweep {

/// The keys of a case, in the order of their columns. Those from `layers` to `heads` are hyperparameters,
/// which only some models take.
enum class Key {
  model,
  layers,
  nodes,
  input,
  output,
  block,
  blocks,
  filters,
  image,
  cell,
  embedding,
  length,
  vocab,
  heads,
  batch,
  mode,
  precision,
  optimizer,
  learning_rate,
  seed,
};
constexpr auto names(Key) {
  return name_list("model", "layers", "nodes", "input", "output", "block", "blocks", "filters", "image",
                   "cell", "embedding", "length", "vocab", "heads", "batch", "mode", "precision", "optimizer",
                   "learning_rate", "seed");
}

inline constexpr auto all_keys = [] {
  std::array<Key, names(Key{}).size()> keys{};
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = static_cast<Key>(i);
  return keys;
}();

constexpr bool is_hyperparameter(Key key) { return key >= Key::layers && key <= Key::heads; }

enum class Block { residual, bottleneck };
constexpr auto names(Block) { return name_list("residual", "bottleneck"); }

/// The words that a key takes; empty if it takes a number.
std::span<const std::string_view> choices(Key key);

/// A key's value: nothing, a whole number, the learning rate, or one of the key's choices.
using Value = std::variant<std::monostate, std::int64_t, double, std::string_view>;

/// As in ids and results; empty for nothing.
std::string to_text(const Value& value);

class Case {
 public:
  /// Nothing where the key is unset, or is a training key outside training.
  Value get(Key key) const;
  /// Throws ModelError, saying what the key takes, for any other value. Nothing restores the default.
  void set(Key key, const Value& value);

  bool has(Key key) const { return get(key).index() != 0; }
  std::string_view model() const { return std::get<std::string_view>(get(Key::model)); }
  const Settings& settings() const { return settings_; }

  /// A size: a numeric hyperparameter or the batch. 0 where unset.
  std::int64_t operator[](Key key) const { return values_.at(static_cast<std::size_t>(key)); }
  /// `block` or `cell`.
  template <Named E>
  E choice(Key key) const {
    return static_cast<E>((*this)[key] - 1);
  }

  /// Readable, free of spaces and commas, and made from the values alone, such as
  /// fc/layers=4/nodes=32/input=2000/output=1000/batch=64/train/fp32/rmsprop/learning_rate=0.001/seed=42
  std::string id() const;
  /// The inverse of id(). Throws ModelError.
  static Case from_id(std::string_view id);

  bool operator==(const Case& other) const;

 private:
  // The keys up to `batch`. A choice is its place counted from 1, so that 0 always means unset.
  std::array<std::int32_t, static_cast<std::size_t>(Key::batch) + 1> values_{};
  Settings settings_;
};

/// The id without a default precision, optimizer, learning rate or seed. Case::from_id reads it too.
std::string short_id(const Case& spec);

}  // namespace dnnsweep
