// The one table of a case's keys. Configs, ids, CSV columns, `info` and the report all follow it.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "models/graph/ops.hpp"
#include "models/graph/settings.hpp"

namespace dnnsweep {

enum class Block { residual, bottleneck };
constexpr auto names(Block) { return name_list("residual", "bottleneck"); }

std::span<const std::string_view> model_names();

/// The values that a key takes. A boolean is a choice between "false" and "true" that has more spellings.
struct ValueType {
  enum class Kind { integer, real, choice, boolean, text };

  Kind kind;
  std::int64_t min = 0;  // the range of an integer
  std::int64_t max = 0;  // also the most bytes of a text
  std::span<const std::string_view> (*choices)() = nullptr;

  static constexpr ValueType integer(std::int64_t min, std::int64_t max) { return {Kind::integer, min, max}; }
  static constexpr ValueType size() { return integer(1, std::numeric_limits<std::int32_t>::max()); }
  static constexpr ValueType text(std::int64_t max_bytes) { return {Kind::text, 0, max_bytes}; }
  static constexpr ValueType positive_real() { return {Kind::real}; }
  static constexpr ValueType boolean() { return {.kind = Kind::boolean, .choices = boolean_names}; }
  static constexpr ValueType choice(std::span<const std::string_view> (*choices)()) {
    return {.kind = Kind::choice, .choices = choices};
  }
  template <Named E>
  static constexpr ValueType choice() {
    return choice([] {
      static constexpr auto all = names(E{});
      return std::span<const std::string_view>(all);
    });
  }

 private:
  static std::span<const std::string_view> boolean_names();
};

enum class KeyRole {
  model,
  hyperparameter,  // only the models that list it take it
  setting,         // every case has it
  training,        // a setting that only training cases have
};

/// How a key is written in a case id.
enum class IdForm {
  bare,   // "lstm"
  named,  // "layers=4"
};

/// Which ids include a key that has its default value. A key that is added to a released model must use
/// `no_id`, so that the ids of existing cases do not change.
enum class DefaultIn { every_id, full_id, no_id };

// The order of the lines is that of the CSV columns, of the parts of an id and of a sweep's nested loops.
// A new line may go anywhere after `model`, but released lines must keep their relative order.
// clang-format off
#define DNNSWEEP_KEYS(KEY)                                                                \
  /*  name            ValueType                       KeyRole         IdForm DefaultIn */ \
  KEY(model,          choice(model_names),            model,          bare,  every_id)    \
  KEY(layers,         size(),                         hyperparameter, named, every_id)    \
  KEY(nodes,          size(),                         hyperparameter, named, every_id)    \
  KEY(input,          size(),                         hyperparameter, named, every_id)    \
  KEY(output,         size(),                         hyperparameter, named, every_id)    \
  KEY(block,          choice<Block>(),                hyperparameter, bare,  every_id)    \
  KEY(blocks,         size(),                         hyperparameter, named, every_id)    \
  KEY(filters,        size(),                         hyperparameter, named, every_id)    \
  KEY(image,          size(),                         hyperparameter, named, every_id)    \
  KEY(cell,           choice<Cell>(),                 hyperparameter, bare,  every_id)    \
  KEY(embedding,      size(),                         hyperparameter, named, every_id)    \
  KEY(length,         size(),                         hyperparameter, named, every_id)    \
  KEY(vocab,          size(),                         hyperparameter, named, every_id)    \
  KEY(heads,          size(),                         hyperparameter, named, every_id)    \
  KEY(kv_heads,       size(),                         hyperparameter, named, every_id)    \
  KEY(head_size,      size(),                         hyperparameter, named, every_id)    \
  KEY(feed_forward,   size(),                         hyperparameter, named, every_id)    \
  KEY(tied,           boolean(),                      hyperparameter, named, no_id)       \
  KEY(qkv_bias,       boolean(),                      hyperparameter, named, no_id)       \
  KEY(qk_norm,        boolean(),                      hyperparameter, named, no_id)       \
  KEY(experts,        integer(0, Experts::max_count), hyperparameter, named, no_id)       \
  KEY(active_experts, size(),                         hyperparameter, named, every_id)    \
  KEY(digest,         integer(1, INT64_MAX),          hyperparameter, named, every_id)    \
  KEY(args,           text(1000),                     hyperparameter, named, every_id)    \
  KEY(batch,          size(),                         setting,        named, every_id)    \
  KEY(ranks,          integer(1, 65'536),             training,       named, no_id)       \
  KEY(feed,           choice<Feed>(),                 setting,        named, no_id)       \
  KEY(mode,           choice<Mode>(),                 setting,        bare,  every_id)    \
  KEY(precision,      choice<Precision>(),            setting,        bare,  full_id)     \
  KEY(optimizer,      choice<Optimizer>(),            training,       bare,  full_id)     \
  KEY(learning_rate,  positive_real(),                training,       named, full_id)     \
  KEY(seed,           integer(0, INT64_MAX),          setting,        named, full_id)
// clang-format on

#define DNNSWEEP_ENUMERATOR(name, ...) name,
enum class Key { DNNSWEEP_KEYS(DNNSWEEP_ENUMERATOR) };
#undef DNNSWEEP_ENUMERATOR

struct KeyInfo {
  std::string_view name;
  ValueType type;
  KeyRole role;
  IdForm id_form;
  DefaultIn default_in;
};

#define DNNSWEEP_KEY_INFO(name, type, role, id_form, default_in) \
  KeyInfo{#name, ValueType::type, KeyRole::role, IdForm::id_form, DefaultIn::default_in},
inline constexpr std::array key_table{DNNSWEEP_KEYS(DNNSWEEP_KEY_INFO)};
#undef DNNSWEEP_KEY_INFO
#undef DNNSWEEP_KEYS

constexpr const KeyInfo& key_info(Key key) { return key_table.at(static_cast<std::size_t>(key)); }
constexpr bool is_hyperparameter(Key key) { return key_info(key).role == KeyRole::hyperparameter; }

inline constexpr auto all_keys = [] {
  std::array<Key, key_table.size()> keys{};
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = static_cast<Key>(i);
  return keys;
}();

inline constexpr std::array first_release_keys{
    Key::model,   Key::layers, Key::nodes,     Key::input,     Key::output,        Key::block, Key::blocks,
    Key::filters, Key::image,  Key::cell,      Key::embedding, Key::length,        Key::vocab, Key::heads,
    Key::batch,   Key::mode,   Key::precision, Key::optimizer, Key::learning_rate, Key::seed};

inline constexpr auto key_names = [] {
  std::array<std::string_view, key_table.size()> all{};
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = key_table[i].name;
  return all;
}();
constexpr auto names(Key) { return key_names; }

/// The words that a choice or a boolean takes; empty for a number.
std::span<const std::string_view> choices(Key key);

/// A key's value: unset, an integer, a real number, one of the key's choices, or interned text.
using Value = std::variant<std::monostate, std::int64_t, double, std::string_view>;

/// In place of a number, it requests the largest batch that a platform can run.
inline constexpr std::string_view max_batch = "max";

/// As in ids and results; empty for an unset value.
std::string to_text(const Value& value);
/// An integer or a real number as a double; 0 for any other value.
double to_number(const Value& value);

/// "true" or "false" for a YAML boolean in lower case: true, yes, on, false, no or off.
std::optional<std::string_view> canonical_boolean(std::string_view word);

/// The value in the form that a case stores. Throws ModelError, saying what the key takes, for a value of
/// another type or out of range.
Value checked_value(const KeyInfo& key, const Value& value);

}  // namespace dnnsweep
