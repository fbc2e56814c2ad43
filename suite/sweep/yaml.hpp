// YAML as a plain tree that records the source location of each node, with aliases and `<<` resolved.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace dnnsweep {

struct Yaml;
using YamlPtr = std::shared_ptr<const Yaml>;

struct YamlEntry {
  std::string name;  // canonical_key() of the key
  YamlPtr key;
  YamlPtr value;
};

struct Yaml {
  enum class Kind { nothing, scalar, list, map };

  Kind kind = Kind::nothing;
  std::string place = {};  // "file:line"
  std::string text = {};   // of a scalar, quoted or not
  std::vector<YamlPtr> items = {};
  std::vector<YamlEntry> entries = {};     // with distinct names
  bool aliased = false;                    // an alias refers to it
  std::string tag = {};                    // empty unless one is written
  std::optional<std::size_t> offset = {};  // of a scalar without quotes, in the text
  bool in_file = false;                    // not on the command line

  /// Null where the map has no such key.
  YamlPtr find(std::string_view name) const;

  /// These throw InputError as "place: cause". `what` names this node in the message.
  [[noreturn]] void refuse(std::string_view cause) const;
  void expect(Kind wanted, std::string_view what) const;
  /// That it is a map with no other keys than these.
  void expect_keys(std::span<const std::string_view> known, std::string_view what) const;
  /// The text of a scalar that is not empty.
  const std::string& expect_text(std::string_view what) const;
};

/// For a key that takes one value or a list of them. Throws InputError if it has none.
std::vector<YamlPtr> one_or_more(const YamlPtr& node, std::string_view what);

[[noreturn]] void refuse_unknown_key(const Yaml& key, std::span<const std::string_view> known,
                                     std::string_view what);

/// Places are "source:line", or the source alone where it is not `numbered`. Throws InputError for bad
/// syntax, a key given twice, several documents, and aliases that are circular or expand too far.
YamlPtr parse_yaml(const std::string& text, const std::string& source, bool numbered = true);

}  // namespace dnnsweep
