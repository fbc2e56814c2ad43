#include "suite/io/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "suite/io/csv.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

constexpr std::size_t gap = 2;
constexpr std::size_t narrowest_text = 12;

using Indices = std::vector<std::size_t>;

Indices indices_of(const auto& items) {
  Indices indices(items.size());
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

/// The parts are in the order of their first rows.
std::vector<Indices> partition(const Indices& rows, const auto& text_of) {
  std::unordered_map<std::string_view, std::size_t> part_of;
  std::vector<Indices> parts;
  for (const std::size_t row : rows) {
    const auto [entry, is_new] = part_of.try_emplace(text_of(row), parts.size());
    if (is_new) parts.emplace_back();
    parts[entry->second].push_back(row);
  }
  return parts;
}

bool holds_notes(const TableColumn& column) {
  return column.role == ColumnRole::note || column.role == ColumnRole::footnote;
}

/// A table's cells, with a number in place of each note that becomes a footnote. Equal notes share a number.
class MarkedCells {
 public:
  MarkedCells(const Table& table, const auto& is_footnote) : table_(table) {
    for (const std::size_t column : indices_of(table.columns)) {
      if (!holds_notes(table.columns[column])) continue;
      const auto note_of = [&](std::size_t row) -> std::string_view { return table.rows[row][column]; };
      for (const Indices& rows : partition(indices_of(table.rows), note_of)) {
        const std::string_view note = note_of(rows.front());
        if (note.empty() || !is_footnote(table.columns[column], rows.size())) continue;
        const auto [entry, is_new] = marks_.try_emplace(note, fmt::format("[{}]", marks_.size() + 1));
        if (is_new) footnotes_.push_back(entry->second + ' ' + one_line(note));
      }
    }
  }

  std::string at(std::size_t row, std::size_t column) const {
    const std::string& cell = table_.rows[row][column];
    const auto mark = holds_notes(table_.columns[column]) ? marks_.find(cell) : marks_.end();
    return mark == marks_.end() ? one_line(cell) : mark->second;
  }
  const Cells& footnotes() const { return footnotes_; }

 private:
  const Table& table_;
  std::unordered_map<std::string_view, std::string> marks_;
  Cells footnotes_;
};

/// Some of a table's rows and columns, aligned.
class Grid {
 public:
  Grid(const Table& table, const MarkedCells& cells, const Indices& rows, const Indices& columns,
       const Screen& screen)
      : cells_(cells), rows_(rows), screen_(screen) {
    std::vector<Column> with_wrapped_titles;
    for (const std::size_t index : columns) {
      std::size_t width = 0;
      for (const std::size_t row : rows) width = std::max(width, text_width(cells.at(row, index)));
      if (width == 0) continue;
      const std::string title = one_line(table.columns[index].title);
      columns_.push_back({&table.columns[index], index, std::max(width, text_width(title))});
      for (const std::string_view word : split(title, ' ')) width = std::max(width, text_width(word));
      while (break_line(title, width).size() > 2) ++width;
      with_wrapped_titles.push_back({&table.columns[index], index, width});
    }
    if (overflows()) columns_ = std::move(with_wrapped_titles);
  }

  bool overflows() const {
    std::size_t total = 0;
    for (const Column& column : columns_) total += column.width + gap;
    return screen_.is_terminal() && total > screen_.width + gap;
  }

  void append_to(std::string& text) {
    const auto text_width_of = [](const Column& each) { return each.is_text() ? each.width : 0; };
    while (overflows()) {
      Column& widest = *std::ranges::max_element(columns_, {}, text_width_of);
      if (text_width_of(widest) <= narrowest_text) break;
      --widest.width;
    }
    append_row(text, {}, [](const Column& each) { return one_line(each.style->title); });
    append_row(text, {}, [](const Column& each) { return std::string(each.width, '-'); });
    for (const std::size_t row : rows_)
      append_row(text, screen_, [&](const Column& each) { return cells_.at(row, each.index); });
  }

 private:
  struct Column {
    const TableColumn* style;
    std::size_t index;
    std::size_t width;

    bool is_text() const { return style->align == Align::left; }
  };

  /// Takes several lines if a cell is wider than its column.
  void append_row(std::string& text, const Screen& screen, const auto& cell_of) const {
    Cells lines;
    std::size_t start = 0;
    Indices filled;  // the visible width of each line so far
    for (const Column& column : columns_) {
      const std::string cell = cell_of(column);
      const Colour colour = column.style->colour_of ? column.style->colour_of(cell) : Colour::none;
      const auto parts = break_line(cell, column.width);
      lines.resize(std::max(lines.size(), parts.size()));
      filled.resize(lines.size());
      for (std::size_t i = 0; i < parts.size(); ++i) {
        const std::size_t width = text_width(parts[i]);
        const std::size_t left = start + (column.is_text() ? 0 : column.width - width);
        lines[i].append(left - filled[i], ' ') += paint(parts[i], colour, screen);
        filled[i] = left + width;
      }
      start += column.width + gap;
    }
    for (const std::string& line : lines) text.append(line, 0, line.find_last_not_of(' ') + 1) += '\n';
  }

  const MarkedCells& cells_;
  const Indices& rows_;
  const Screen& screen_;
  std::vector<Column> columns_;
};

/// Appends the rows with what they share as a title, or as several such tables.
void append_for_terminal(std::string& text, const Table& table, const MarkedCells& cells, const Indices& rows,
                         const Screen& screen) {
  Indices columns = indices_of(table.columns);
  std::ranges::stable_partition(columns, [&](auto i) { return table.columns[i].role == ColumnRole::key; });
  std::string shared;
  Indices shown;
  std::optional<std::pair<std::size_t, std::size_t>> split_by;  // a key's number of values, and its column
  for (const std::size_t index : columns) {
    const TableColumn& column = table.columns[index];
    std::unordered_set<std::string_view> values;
    if (column.role == ColumnRole::key || column.role == ColumnRole::label) {
      for (const std::size_t row : rows) values.insert(table.rows[row][index]);
    }
    if (column.role == ColumnRole::key || values.size() == 1) values.erase("");
    if (values.size() == 1) {
      if (!shared.empty()) shared += column.role == ColumnRole::key ? " " : "; ";
      shared.append(column.align == Align::right ? column.title + '=' : "").append(*values.begin());
    } else if (column.role != ColumnRole::id) {
      shown.push_back(index);
    }
    if (column.role == ColumnRole::key && values.size() > 1 && (!split_by || values.size() < split_by->first))
      split_by = {values.size(), index};
  }
  Grid grid(table, cells, rows, shown, screen);
  if (split_by && grid.overflows()) {
    const auto key_of = [&](std::size_t row) -> std::string_view {
      return table.rows[row][split_by->second];
    };
    for (const Indices& part : partition(rows, key_of)) append_for_terminal(text, table, cells, part, screen);
    return;
  }
  if (!text.empty()) text += '\n';
  const std::string title = wrap(one_line(shared), screen);
  if (!title.empty()) text += paint(title, Colour::bold, screen) + '\n';
  grid.append_to(text);
}

}  // namespace

std::string Table::text(const Screen& screen) const {
  const MarkedCells cells(*this, [&](const TableColumn& column, std::size_t /*uses*/) {
    return screen.is_terminal() || column.role == ColumnRole::footnote;
  });
  std::string text;
  if (screen.is_terminal()) {
    const auto group_of = [&](std::size_t row) { return groups.empty() ? std::string_view() : groups[row]; };
    for (const Indices& group : partition(indices_of(rows), group_of))
      append_for_terminal(text, *this, cells, group, screen);
    if (!cells.footnotes().empty()) text += '\n';
  } else {
    Grid(*this, cells, indices_of(rows), indices_of(columns), screen).append_to(text);
  }
  for (const std::string& note : cells.footnotes()) text += wrap(note, screen, note.find(' ') + 1) + '\n';
  return text;
}

std::string Table::markdown() const {
  if (rows.empty()) return {};
  const MarkedCells cells(*this, [](const TableColumn& /*column*/, std::size_t uses) { return uses > 1; });
  Indices shown = indices_of(columns);
  std::erase_if(shown, [&](std::size_t column) {
    return std::ranges::all_of(rows, [&](const Cells& row) { return row[column].empty(); });
  });
  std::string text;
  for (const std::size_t column : shown) text += "| " + markdown_text(columns[column].title) + ' ';
  text += "|\n";
  for (const std::size_t column : shown) text += columns[column].align == Align::right ? "|--:" : "|---";
  text += "|\n";
  for (std::size_t row = 0; row < rows.size(); ++row) {
    for (const std::size_t column : shown) text += "| " + markdown_text(cells.at(row, column)) + ' ';
    text += "|\n";
  }
  for (const std::string& note : cells.footnotes()) text += '\n' + markdown_text(note) + '\n';
  return text;
}

std::string Table::csv() const {
  Cells titles(columns.size());
  std::ranges::transform(columns, titles.begin(), &TableColumn::title);
  std::string text = csv_line(titles);
  for (const Cells& row : rows) text += csv_line(row);
  return text;
}

// An underscore within a word is not markup, and is left unescaped so that ids can be searched for.
std::string markdown_text(std::string_view raw) {
  const std::string line = one_line(raw);
  const auto in_word = [&](std::size_t i) {
    return i < line.size() && std::isalnum(static_cast<unsigned char>(line[i]));
  };
  std::string text;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const bool plain = line[i] == '_' && in_word(i - 1) && in_word(i + 1);
    if (!plain && std::string_view("\\`*_[]<|&~$").find(line[i]) != std::string_view::npos) text += '\\';
    text += line[i];
  }
  return text;
}

}  // namespace dnnsweep
