#include "suite/io/csv.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "suite/io/quantity.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

/// Semicolons are quoted too: a spreadsheet may split a field at them, and run a part of it as a formula.
bool needs_quotes(std::string_view text) {
  return text.starts_with(' ') || text.ends_with(' ') ||
         std::ranges::any_of(text, [](char each) { return each == ',' || each == '"' || each == ';'; });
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

std::size_t count_numbers(std::string_view text) {
  const auto pieces = split(trimmed(text), ' ');
  const bool numbers = std::ranges::all_of(pieces, [](auto piece) { return parse_real(piece).has_value(); });
  return numbers ? pieces.size() : 0;
}

bool needs_apostrophe(std::string_view text) {
  // Text that already starts with apostrophes is escaped too, so that a reader can undo the escape.
  const std::size_t first = text.find_first_not_of(" '");
  if (first == std::string_view::npos) return false;
  const char lead = text[first];
  return lead == '=' || lead == '@' || lead == '+' || (lead == '-' && count_numbers(text) == 0);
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

std::string csv_integer(std::optional<std::int64_t> number) {
  return number ? fmt::to_string(*number) : std::string();
}

}  // namespace dnnsweep
