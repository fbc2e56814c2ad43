#include "suite/io/table.hpp"

#include <algorithm>

#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

constexpr std::size_t gap = 2;

std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

std::string cell_at(const Cells& row, std::size_t column) {
  return column < row.size() ? one_line(row[column]) : std::string();
}

std::string format_line(const std::vector<Heading>& headings, const std::vector<std::size_t>& widths,
                        const Cells& row) {
  std::string line;
  for (std::size_t column = 0; column < headings.size(); ++column) {
    if (widths[column] == 0) continue;
    const std::string cell = cell_at(row, column);
    const std::string padding(widths[column] - width_of(cell), ' ');
    line += headings[column].align == Align::left ? cell + padding : padding + cell;
    line.append(gap, ' ');
  }
  line.resize(line.find_last_not_of(' ') + 1);
  return line + '\n';
}

}  // namespace

std::string format_table(const std::vector<Heading>& headings, const std::vector<Cells>& rows) {
  std::vector<std::size_t> widths;  // 0: left out
  Cells titles;
  Cells rule;
  for (const Heading& heading : headings) {
    std::size_t width = 0;
    for (const Cells& row : rows) width = std::max(width, width_of(cell_at(row, widths.size())));
    if (width > 0 || rows.empty()) width = std::max(width, width_of(one_line(heading.title)));
    widths.push_back(width);
    titles.push_back(heading.title);
    rule.emplace_back(width, '-');
  }
  std::string table = format_line(headings, widths, titles) + format_line(headings, widths, rule);
  for (const Cells& row : rows) table += format_line(headings, widths, row);
  return table;
}

}  // namespace dnnsweep
