#include "suite/sweep/module_args.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "backends/worker/json.hpp"
#include "models/user_source.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/words.hpp"
#include "suite/sweep/source_file.hpp"

namespace dnnsweep {
namespace {

using Kind = Yaml::Kind;

constexpr std::size_t max_combinations = 100'000;

/// A boolean, None or a number, as YAML and Python spell them.
std::optional<Json> literal_of(std::string_view text) {
  const std::string word = lower_case(text);
  if (const auto boolean = canonical_boolean(word)) return Json(boolean == "true");
  if (word == "null" || text == "None") return Json();
  if (const auto integer = parse_integer(text); integer && word.find_first_of(".e") == std::string::npos)
    return Json(*integer);
  const auto real = parse_real(text);
  return real ? std::optional(Json(*real)) : std::nullopt;
}

/// Percent-encodes all that an id, a shell or a spreadsheet would misread. A string such as "64" has its
/// first byte encoded, to tell it from the number.
ArgValue of_string(const std::string& string) {
  std::string text;
  for (const unsigned char c : string) {
    const bool plain = std::isalnum(c) || c == '_' || c == '-' || c == '.';
    const bool encoded = !plain || (text.empty() && literal_of(string));
    text += encoded ? fmt::format("%{:02X}", c) : std::string(1, static_cast<char>(c));
  }
  return {text, to_line(string)};
}

ArgValue of_literal(const Json& literal) {
  std::string text = to_line(literal);
  std::erase(text, '+');  // of an exponent
  return {text, text};
}

ArgValue read_value(const std::string& name, const Yaml& node) {
  if (node.kind == Kind::nothing) return of_literal({});
  if (node.kind == Kind::map)
    node.refuse(fmt::format("a list that is a value of {} cannot hold a map", name));
  if (node.kind == Kind::scalar) {
    const auto literal = node.offset ? literal_of(node.text) : std::nullopt;  // one in quotes is a string
    return literal ? of_literal(*literal) : of_string(node.text);
  }
  std::vector<std::string> texts, jsons;
  for (const YamlPtr& item : node.items) {
    ArgValue value = read_value(name, *item);
    texts.push_back(std::move(value.text));
    jsons.push_back(std::move(value.json));
  }
  return {fmt::format("[{}]", fmt::join(texts, "~")), fmt::format("[{}]", fmt::join(jsons, ","))};
}

void add_range(std::vector<ArgValue>& values, const std::string& name, const Yaml& range) {
  const auto is_real = [&](const char* end) {
    const YamlPtr node = range.find(end);
    return node && literal_of(node->text).value_or(Json()).is_number_float();
  };
  const KeyInfo reals{name, ValueType::positive_real(), KeyRole::hyperparameter, IdForm::named,
                      DefaultIn::every_id};
  const Axis axis = is_real("from") || is_real("to") ? read_axis(reals, range)
                                                     : read_axis(IntegerKey{name, 0, INT64_MAX}, range);
  if (values.size() + axis.size() > max_combinations)
    range.refuse(fmt::format("{} has over {}", name, counted(max_combinations, "value")));
  for (std::int64_t i = 0; i < axis.size(); ++i) {
    const Value value = axis[i];
    const auto* integer = std::get_if<std::int64_t>(&value);
    values.push_back(of_literal(integer ? Json(*integer) : Json(to_number(value))));
  }
}

}  // namespace

ModuleArgs read_module_args(const Yaml& map) {
  if (map.kind != Kind::map) map.refuse("args must be a map, such as {width: [64, 128], depth: 4}");
  ModuleArgs args;
  for (const YamlEntry& entry : map.entries) {
    const std::string& name = entry.key->text;
    if (!is_identifier(name)) entry.key->refuse(in_quotes(name) + " is not the name of a Python argument");
    if (name == "batch") entry.key->refuse("give batch beside args; the function is called with it");
    const bool is_list = entry.value->kind == Kind::list;
    if (is_list) entry.value->expect(Kind::list, name);
    for (const YamlPtr& item : is_list ? entry.value->items : std::vector{entry.value}) {
      if (item->kind == Kind::map) {
        add_range(args[name], name, *item);
      } else {
        args[name].push_back(read_value(name, *item));
      }
    }
  }
  return args;
}

Axis combine_args(const ModuleArgs& args, const Yaml& place) {
  std::vector<ArgValue> combinations{{}};
  for (const auto& [name, values] : args) {
    if (combinations.size() * values.size() > max_combinations)
      place.refuse(fmt::format("args has over {}", counted(max_combinations, "combination")));
    for (const auto& [text, json] : std::exchange(combinations, {})) {
      for (const ArgValue& value : values) {
        combinations.push_back(
            {fmt::format("{}{}{}:{}", text, text.empty() ? "" : "+", name, value.text),
             fmt::format("{}{}\"{}\":{}", json, json.empty() ? "" : ",", name, value.json)});
        if (std::cmp_greater(combinations.back().text.size(), key_info(Key::args).type.max))
          place.refuse(fmt::format("args take over {} bytes in an id", key_info(Key::args).type.max));
      }
    }
  }
  Axis axis;
  for (const auto& [text, json] : combinations) {
    add_source_args(text, '{' + json + '}');
    axis.add(checked_value(key_info(Key::args), std::string_view(text)));
  }
  return axis;
}

bool matches_args(const Axis& rule, const Value& args) {
  const std::string text = to_text(args);
  const std::vector<std::string_view> given = split(text, '+');
  for (std::int64_t i = 0; i < rule.size(); ++i) {
    if (std::ranges::all_of(split(std::get<std::string_view>(rule[i]), '+'),
                            [&](std::string_view part) { return std::ranges::count(given, part) != 0; }))
      return true;
  }
  return false;
}

}  // namespace dnnsweep
