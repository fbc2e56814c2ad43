#include "suite/sweep/yaml_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace dnnsweep {
namespace {

/// `json` is valid, so a high surrogate is always followed by a low one.
std::string join_surrogates(const std::string& json) {
  constexpr std::size_t escape_size = 6;  // a backslash, "u" and four hexadecimal digits
  const auto unit_at = [&](std::size_t at) { return std::stoi(json.substr(at + 2, 4), nullptr, 16); };
  std::string yaml;
  for (std::size_t at = 0; at < json.size();) {
    const bool escape = json[at] == '\\';
    if (escape && json[at + 1] == 'u' && unit_at(at) >> 10 == 0x36) {
      yaml += fmt::format("\\U{:08X}",
                          0x10000 + ((unit_at(at) & 0x3FF) << 10 | (unit_at(at + escape_size) & 0x3FF)));
      at += 2 * escape_size;
    } else {
      yaml.append(json, at, escape ? 2 : 1);
      at += escape ? 2 : 1;
    }
  }
  return yaml;
}

}  // namespace

std::string prepare_yaml(std::string text) {
  if (nlohmann::json::accept(text)) {
    std::ranges::replace(text, '\t', ' ');
    return join_surrogates(text);
  }
  for (auto line = text.begin(); line != text.end();) {
    const auto first = std::find_if(line, text.end(), [](char each) { return each != ' ' && each != '\t'; });
    if (first == text.end() || *first == '\n' || *first == '#') std::fill(line, first, ' ');
    line = std::find(first, text.end(), '\n');
    if (line != text.end()) ++line;
  }
  return text;
}

}  // namespace dnnsweep
