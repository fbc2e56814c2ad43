#include "suite/results/csv.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "suite/text/quantity.hpp"
#include "suite/text/words.hpp"

namespace dnnsweep {
namespace {

/// Semicolons too, as a spreadsheet may split at them and so lay a formula bare.
bool needs_quotes(std::string_view text) {
  return text.starts_with(' ') || text.ends_with(' ') ||
         std::ranges::any_of(text, [](char each) { return each == ',' || each == '"' || each == ';'; });
}

bool is_list_of_numbers(std::string_view text) {
  return std::ranges::all_of(split(trimmed(text), ' '),
                             [](std::string_view word) { return parse_real(word).has_value(); });
}

void append_field(std::string& line, std::string text) {
  if (needs_apostrophe(text)) text.insert(0, 1, '\'');
  if (!needs_quotes(text)) {
    line += text;
    return;
  }
  line += '"';
  for (const char each : text) line.append(each == '"' ? 2 : 1, each);
  line += '"';
}

}  // namespace

bool needs_apostrophe(std::string_view text) {
  // Looking past the text's own apostrophes lets a reader tell them from ours.
  const std::size_t first = text.find_first_not_of(" '");
  if (first == std::string_view::npos) return false;
  const char lead = text[first];
  return lead == '=' || lead == '@' || lead == '+' || (lead == '-' && !is_list_of_numbers(text));
}

std::string csv_line(const std::vector<std::string>& fields) {
  std::string line;
  for (const std::string& field : fields) {
    if (&field != fields.data()) line += ',';
    if (!field.empty()) append_field(line, one_line(field));
  }
  line += '\n';
  return line;
}

std::string csv_real(std::optional<double> number) {
  return number && std::isfinite(*number) ? fmt::format("{:.9g}", *number) : std::string();
}

std::string csv_whole(std::optional<std::int64_t> number) {
  return number ? fmt::to_string(*number) : std::string();
}

}  // namespace dnnsweep
