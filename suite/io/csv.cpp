#include "suite/io/csv.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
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

/// Most fields are numbers and words, which need neither an escape nor quotes.
bool is_plain(std::string_view text) {
  const auto is_safe = [](char each) { return each >= '.' && each <= 'z' && each != ';'; };
  return !text.starts_with('=') && !text.starts_with('@') && std::ranges::all_of(text, is_safe);
}

/// A number, or several with spaces between them.
bool is_numbers(std::string_view text) {
  return std::ranges::all_of(split(trimmed(text), ' '),
                             [](auto piece) { return parse_real(piece).has_value(); });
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
  // Text that already starts with apostrophes is escaped too, so that a reader can undo the escape.
  const std::size_t first = text.find_first_not_of(" '");
  if (first == std::string_view::npos) return false;
  const char lead = text[first];
  return lead == '=' || lead == '@' || lead == '+' || (lead == '-' && !is_numbers(text));
}

std::string csv_line(const std::vector<std::string>& fields) {
  std::string line;
  for (const std::string& field : fields) {
    if (&field != fields.data()) line += ',';
    if (is_plain(field)) {
      line += field;
    } else {
      append_field(line, one_line(field));
    }
  }
  line += '\n';
  return line;
}

std::string csv_real(std::optional<double> number) {
  if (!number || !std::isfinite(*number)) return {};
  std::array<char, 24> text{};
  return {text.begin(), std::to_chars(text.begin(), text.end(), *number, std::chars_format::general, 9).ptr};
}

std::string csv_integer(std::optional<std::int64_t> number) {
  return number ? fmt::to_string(*number) : std::string();
}

}  // namespace dnnsweep
