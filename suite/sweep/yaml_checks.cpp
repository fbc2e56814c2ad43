#include "suite/sweep/yaml_checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "models/graph/names.hpp"
#include "suite/io/add_once.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

bool is_digits(const Yaml& node) {
  return node.offset && !node.text.empty() && node.text.find_first_not_of("0123456789") == std::string::npos;
}

/// Whether only a comma stands between them.
bool are_adjacent(const Yaml& a, const Yaml& b) {
  return a.offset && b.offset && *a.offset + a.text.size() + 1 == *b.offset;
}

/// Whether they read as one number with a comma after its thousands.
bool look_grouped(const Yaml& a, const Yaml& b) {
  return is_digits(a) && is_digits(b) && are_adjacent(a, b) && a.text.size() <= 3 &&
         !a.text.starts_with('0') && b.text.size() == 3;
}

std::string explain_split(const Yaml& a, const Yaml& b) {
  return fmt::format(
      "YAML reads '{0},{1}' as {0} and {1}; write {0}{1} for one number, or put a space after the comma",
      a.text, b.text);
}

/// [64,128,256] is an ordinary list. A pair is suspicious if other commas of the list have a space after
/// them, or if it spells a power of two.
void check_list(const std::vector<YamlPtr>& items, std::vector<std::string>& notes) {
  const auto is_spaced = [](const YamlPtr& a, const YamlPtr& b) { return !are_adjacent(*a, *b); };
  const bool spaced = std::ranges::adjacent_find(items, is_spaced) != items.end();
  std::string note;
  for (std::size_t i = 1; i < items.size(); ++i) {
    const Yaml& a = *items[i - 1];
    const Yaml& b = *items[i];
    if (!look_grouped(a, b)) continue;
    if (b.text.starts_with('0')) a.refuse(explain_split(a, b));
    if (note.empty() && (spaced || std::has_single_bit(std::stoul(a.text + b.text)))) {
      note = fmt::format("{}: {}", a.place, explain_split(a, b));
    }
  }
  if (!note.empty()) add_once(notes, note);
}

}  // namespace

void check_tag(const Yaml& node) {
  // The tags that only state a type, and those that PyYAML writes for Python's own.
  constexpr auto harmless =
      name_list("str", "int", "float", "bool", "null", "seq", "map", "python/tuple", "python/list",
                "python/dict", "python/str", "python/unicode", "python/int", "python/long", "python/float");
  constexpr std::string_view standard = "tag:yaml.org,2002:";
  if (node.tag.empty()) return;
  const bool is_standard = node.tag.starts_with(standard);
  const std::string name = is_standard ? node.tag.substr(standard.size()) : node.tag;
  if (is_standard && std::ranges::count(harmless, name) != 0) return;
  node.refuse(
      fmt::format("unknown tag {}; a config takes plain values, lists, and ranges such as {{from: 1, to: 8}}",
                  in_quotes(is_standard ? "!!" + name : name)));
}

void check_ambiguities(const Yaml& node, std::vector<std::string>& notes) {
  check_tag(node);
  check_list(node.items, notes);
  for (const YamlPtr& item : node.items) check_ambiguities(*item, notes);
  const Yaml* previous = nullptr;
  for (const YamlEntry& entry : node.entries) {
    // In {to: 1,024} the digits after the comma are a key.
    if (previous && look_grouped(*previous, *entry.key))
      previous->refuse(explain_split(*previous, *entry.key));
    check_tag(*entry.key);
    check_ambiguities(*entry.value, notes);
    previous = entry.value.get();
  }
}

}  // namespace dnnsweep
