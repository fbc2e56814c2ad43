#include "suite/io/grouped_table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

using Columns = std::vector<TableColumn>;
using Group = std::vector<const TableRow*>;

/// Replaces the notes by their numbers, and gives the footnotes. Equal notes share a number.
std::string extract_footnotes(const Columns& columns, std::vector<TableRow>& rows, const Screen& screen) {
  std::unordered_map<std::string, std::string> marks;
  std::string footnotes;
  for (std::size_t column = 0; column < columns.size(); ++column) {
    const ColumnRole role = columns[column].role;
    const bool is_footnote =
        role == ColumnRole::footnote || (role == ColumnRole::note && screen.is_terminal());
    if (!is_footnote) continue;
    for (TableRow& row : rows) {
      std::string& cell = row.cells[column];
      if (cell.empty()) continue;
      const auto [entry, is_new] = marks.try_emplace(cell, fmt::format("[{}]", marks.size() + 1));
      const std::string& mark = entry->second;
      if (is_new) footnotes += wrap(mark + ' ' + one_line(cell), screen, mark.size() + 1) + '\n';
      cell = mark;
    }
  }
  return footnotes;
}

/// The parts are in the order of their first rows.
std::vector<Group> partition(const Group& rows, const auto& text_of) {
  std::unordered_map<std::string_view, std::size_t> indices;
  std::vector<Group> parts;
  for (const TableRow* row : rows) {
    const auto [entry, is_new] = indices.try_emplace(text_of(*row), parts.size());
    if (is_new) parts.emplace_back();
    parts[entry->second].push_back(row);
  }
  return parts;
}

struct Layout {
  Cells constants;
  std::vector<std::size_t> shown;  // the indices of the varying keys, then those of the values
  std::optional<std::size_t> split_by;
};

Layout lay_out(const Columns& columns, const Group& rows) {
  Layout layout;
  std::pair<bool, std::size_t> least_cost;
  for (const ColumnRole role : {ColumnRole::key, ColumnRole::platform}) {
    for (std::size_t column = 0; column < columns.size(); ++column) {
      if (columns[column].role != role) continue;
      std::unordered_set<std::string_view> distinct;
      for (const TableRow* row : rows) distinct.insert(row->cells[column]);
      if (role == ColumnRole::key || distinct.size() == 1) distinct.erase("");
      if (distinct.size() == 1) {
        const Heading& heading = columns[column].heading;
        const std::string value = one_line(*distinct.begin());
        layout.constants.push_back(heading.align == Align::right ? heading.title + '=' + value : value);
      } else if (distinct.size() > 1) {
        layout.shown.push_back(column);
        const std::pair cost(role == ColumnRole::platform, distinct.size());
        if (layout.split_by && cost >= least_cost) continue;
        layout.split_by = column;
        least_cost = cost;
      }
    }
  }
  for (std::size_t column = 0; column < columns.size(); ++column) {
    const ColumnRole role = columns[column].role;
    if (role == ColumnRole::value || role == ColumnRole::note || role == ColumnRole::footnote)
      layout.shown.push_back(column);
  }
  return layout;
}

void add_tables(Cells& tables, const Columns& columns, const Group& rows, const Screen& screen) {
  const Layout layout = lay_out(columns, rows);
  std::vector<Heading> headings;
  std::vector<Cells> cells(rows.size());
  for (const std::size_t column : layout.shown) {
    headings.push_back(columns[column].heading);
    for (std::size_t i = 0; i < rows.size(); ++i) cells[i].push_back(rows[i]->cells[column]);
  }
  if (layout.split_by && !table_fits(headings, cells, screen)) {
    const auto key_of = [&](const TableRow& row) { return std::string_view(row.cells[*layout.split_by]); };
    for (const Group& part : partition(rows, key_of)) add_tables(tables, columns, part, screen);
    return;
  }
  const std::string title = wrap(fmt::to_string(fmt::join(layout.constants, " ")), screen);
  tables.push_back((title.empty() ? "" : paint(title, Colour::bold, screen) + '\n') +
                   format_table(headings, cells, screen));
}

std::string format_plain(const Columns& columns, std::vector<TableRow> rows) {
  std::vector<Heading> headings(columns.size());
  std::ranges::transform(columns, headings.begin(), &TableColumn::heading);
  std::vector<Cells> cells(rows.size());
  std::ranges::transform(rows, cells.begin(), [](TableRow& row) { return std::move(row.cells); });
  return format_table(headings, cells);
}

}  // namespace

std::string format_grouped_table(const Columns& columns, std::vector<TableRow> rows, const Screen& screen) {
  const std::string footnotes = extract_footnotes(columns, rows, screen);
  if (!screen.is_terminal()) return format_plain(columns, std::move(rows)) + footnotes;
  Group all(rows.size());
  std::ranges::transform(rows, all.begin(), [](const TableRow& row) { return &row; });
  Cells blocks;
  for (const Group& group : partition(all, [](const TableRow& row) { return std::string_view(row.group); })) {
    add_tables(blocks, columns, group, screen);
  }
  if (!footnotes.empty()) blocks.push_back(footnotes);
  return fmt::to_string(fmt::join(blocks, "\n"));
}

}  // namespace dnnsweep
