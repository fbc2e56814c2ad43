#include "suite/io/decimal_mark.hpp"

#include <algorithm>

namespace dnnsweep {
namespace {

/// Whether this is an integer with `mark` between its thousands.
bool is_grouped(std::string_view text, char mark) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  if (text.size() < 5 || text.size() % 4 == 0 || text.starts_with('0')) return false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if ((text.size() - i) % 4 == 0 ? text[i] != mark : text[i] < '0' || text[i] > '9') return false;
  }
  return true;
}

}  // namespace

DecimalMark decimal_mark_of(std::string_view cell) {
  std::size_t last = 0, points = 0, commas = 0;
  for (std::size_t at = 0; at < cell.size(); ++at) {
    const char each = cell[at];
    if (each == '.' || each == ',') {
      ++(each == '.' ? points : commas);
      last = at;
    } else if ((each < '0' || each > '9') && each != '+' && each != '-' && each != 'e' && each != 'E') {
      return DecimalMark::unknown;
    }
  }
  // 1.234.567 shows nothing, as a spreadsheet that expects decimal commas makes it from 1.234567.
  if (commas > 1 && is_grouped(cell, ',')) return DecimalMark::point;
  if (points + commas == 0 || (cell[last] == '.' ? points : commas) > 1 || is_grouped(cell, cell[last]))
    return DecimalMark::unknown;
  return cell[last] == '.' ? DecimalMark::point : DecimalMark::comma;
}

bool depends_on_decimal_mark(std::string_view cell) { return is_grouped(cell, '.') || is_grouped(cell, ','); }

std::optional<std::string> with_decimal_point(std::string_view cell, DecimalMark decimal) {
  std::string text(cell);
  if (is_grouped(cell.substr(0, cell.find_first_of(".,")), ' ')) std::erase(text, ' ');
  const std::size_t last = text.find_last_of(".,");
  if (last == std::string::npos) return text;

  const char mark = text[last];
  if (is_grouped(text, mark)) {
    const bool once = text.find(mark) == last;
    if (once && decimal == DecimalMark::unknown) return std::nullopt;
    if (decimal == DecimalMark::comma ? mark == '.' || !once : mark == ',') {
      std::erase(text, mark);
      return text;
    }
  }
  const char other = mark == '.' ? ',' : '.';
  if (is_grouped(text.substr(0, last), other)) std::erase(text, other);
  std::ranges::replace(text, ',', '.');
  return text;
}

}  // namespace dnnsweep
