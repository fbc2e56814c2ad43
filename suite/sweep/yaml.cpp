#include "suite/sweep/yaml.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "suite/io/input_error.hpp"
#include "suite/io/spelling.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {

YamlPtr Yaml::find(std::string_view name) const {
  const auto found = std::ranges::find(entries, name, &YamlEntry::name);
  return found == entries.end() ? nullptr : found->value;
}

void Yaml::refuse(std::string_view cause) const { throw InputError(fmt::format("{}: {}", place, cause)); }

void Yaml::expect(Kind wanted, std::string_view what) const {
  constexpr std::array<std::string_view, 4> kinds{"nothing", "a single value", "a list",
                                                  "a map of keys to values"};
  if (kind == Kind::nothing) refuse(fmt::format("{} has no value", what));
  if (kind != wanted) {
    refuse(fmt::format(
        "{} must be {}, not {}", what, kinds.at(static_cast<std::size_t>(wanted)),
        kind == Kind::scalar ? in_quotes(text) : std::string(kinds.at(static_cast<std::size_t>(kind)))));
  }
  if (kind == Kind::list && items.empty()) refuse(fmt::format("{} is an empty list", what));
}

void Yaml::expect_keys(std::span<const std::string_view> known, std::string_view what) const {
  expect(Kind::map, what);
  for (const YamlEntry& entry : entries) {
    if (std::ranges::count(known, entry.name) == 0) refuse_unknown_key(*entry.key, known, what);
  }
}

const std::string& Yaml::expect_text(std::string_view what) const {
  expect(Kind::scalar, what);
  if (text.empty()) refuse(fmt::format("{} has no value", what));
  return text;
}

std::vector<YamlPtr> one_or_more(const YamlPtr& node, std::string_view what) {
  if (node->kind == Yaml::Kind::scalar || node->kind == Yaml::Kind::map) return {node};
  node->expect(Yaml::Kind::list, what);
  return node->items;
}

void refuse_unknown_key(const Yaml& key, std::span<const std::string_view> known, std::string_view what) {
  std::string advice = fmt::format("the keys are {}", fmt::join(known, ", "));
  if (key.text.find(':') != std::string::npos) {
    advice = "put a space after the colon";
  } else if (const auto suggestion = nearest(canonical_key(key.text), known)) {
    advice = fmt::format("did you mean '{}'?", *suggestion);
  }
  key.refuse(fmt::format("unknown key {} in {}; {}", in_quotes(key.text), what, advice));
}

}  // namespace dnnsweep
