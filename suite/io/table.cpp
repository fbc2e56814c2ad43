#include "suite/io/table.hpp"

#include <algorithm>

#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

constexpr std::size_t gap = 2;
constexpr std::size_t narrowest_text = 12;

using Widths = std::vector<std::size_t>;  // 0 for a column that is left out

std::string cell_at(const Cells& row, std::size_t column) {
  return column < row.size() ? one_line(row[column]) : std::string();
}

bool overflows(const Widths& widths, const Screen& screen) {
  std::size_t total = 0;
  for (const std::size_t width : widths) total += width > 0 ? width + gap : 0;
  return screen.is_terminal() && total > screen.width + gap;
}

/// The widths at which no cell is wrapped. Headings take two lines where the screen is too narrow.
Widths column_widths(const std::vector<Heading>& headings, const std::vector<Cells>& rows,
                     const Screen& screen) {
  Widths widths(headings.size());
  Widths least(headings.size());
  for (std::size_t column = 0; column < headings.size(); ++column) {
    std::size_t width = 0;
    for (const Cells& row : rows) width = std::max(width, text_width(cell_at(row, column)));
    if (width == 0 && !rows.empty()) continue;
    const std::string title = one_line(headings[column].title);
    widths[column] = std::max(width, text_width(title));
    for (const std::string_view word : split(title, ' ')) width = std::max(width, text_width(word));
    while (break_line(title, width).size() > 2) ++width;
    least[column] = width;
  }
  return overflows(widths, screen) ? least : widths;
}

void narrow_text_columns(Widths& widths, const std::vector<Heading>& headings, const Screen& screen) {
  while (overflows(widths, screen)) {
    std::size_t* widest = nullptr;
    for (std::size_t column = 0; column < headings.size(); ++column) {
      if (headings[column].align == Align::right) continue;
      if (widths[column] > (widest ? *widest : narrowest_text)) widest = &widths[column];
    }
    if (!widest) return;
    --*widest;
  }
}

std::string format_row(const std::vector<Heading>& headings, const Widths& widths, const Cells& row,
                       const Screen& screen) {
  Cells lines;
  std::size_t start = 0;
  Widths filled;  // the visible width of each line so far
  for (std::size_t column = 0; column < headings.size(); ++column) {
    if (widths[column] == 0) continue;
    const Heading& heading = headings[column];
    const std::string cell = cell_at(row, column);
    const Colour colour = heading.colour_of ? heading.colour_of(cell) : Colour::none;
    const auto parts = break_line(cell, widths[column]);
    lines.resize(std::max(lines.size(), parts.size()));
    filled.resize(lines.size());
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const std::size_t width = text_width(parts[i]);
      const std::size_t left = start + (heading.align == Align::right ? widths[column] - width : 0);
      lines[i].append(left - filled[i], ' ') += paint(parts[i], colour, screen);
      filled[i] = left + width;
    }
    start += widths[column] + gap;
  }
  std::string text;
  for (const std::string& line : lines) text.append(line, 0, line.find_last_not_of(' ') + 1) += '\n';
  return text;
}

}  // namespace

std::string format_table(const std::vector<Heading>& headings, const std::vector<Cells>& rows,
                         const Screen& screen) {
  Widths widths = column_widths(headings, rows, screen);
  narrow_text_columns(widths, headings, screen);
  Cells titles;
  Cells rule;
  for (std::size_t column = 0; column < headings.size(); ++column) {
    titles.push_back(headings[column].title);
    rule.emplace_back(widths[column], '-');
  }
  std::string table = format_row(headings, widths, titles, {}) + format_row(headings, widths, rule, {});
  for (const Cells& row : rows) table += format_row(headings, widths, row, screen);
  return table;
}

bool table_fits(const std::vector<Heading>& headings, const std::vector<Cells>& rows, const Screen& screen) {
  return !overflows(column_widths(headings, rows, screen), screen);
}

}  // namespace dnnsweep
