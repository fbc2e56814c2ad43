// A table, and its three forms: aligned text, Markdown and CSV.
#pragma once

#include <string>
#include <vector>

#include "suite/io/screen.hpp"

namespace dnnsweep {

using Cells = std::vector<std::string>;
using CellColour = Colour (*)(std::string_view cell);

enum class Align { left, right };

/// How a column is shown on a terminal.
enum class ColumnRole {
  value,     // as it is
  label,     // above the table if all rows agree: "TITLE=VALUE" if it is aligned right, and else the value
  key,       // like a label, but it leads, its empty cells agree with any, and it may split a wide table
  id,        // not at all, because the keys say the same
  note,      // as a numbered footnote; in Markdown too, if several rows share it
  footnote,  // like a note, but a footnote in a pipe too
};

/// For example {"ms", Align::right}, {"note", ColumnRole::note} or {"verdict", colour_of_verdict}.
struct TableColumn {
  TableColumn(std::string title, Align align = Align::left, ColumnRole role = ColumnRole::value)
      : title(std::move(title)), align(align), role(role) {}
  TableColumn(std::string title, ColumnRole role) : title(std::move(title)), role(role) {}
  TableColumn(std::string title, CellColour colour_of) : title(std::move(title)), colour_of(colour_of) {}

  std::string title;
  Align align = Align::left;
  ColumnRole role = ColumnRole::value;
  CellColour colour_of = nullptr;
};

/// Cells may hold any text: each form escapes what it must. Text and Markdown leave out a column whose cells
/// are all empty, and are empty if there are no rows.
struct Table {
  std::vector<TableColumn> columns;
  std::vector<Cells> rows = {};  // a cell for each column
  /// Empty, or a name for each row. A terminal gets a table for each group, in the order of their first rows.
  std::vector<std::string> groups = {};

  /// In a pipe, a line for each row. On a terminal, a table that is too wide wraps its headings, then is
  /// split by the key with the fewest values, and then wraps its widest columns of text.
  std::string text(const Screen& screen = {}) const;
  std::string markdown() const;
  std::string csv() const;
};

/// On one line, with nothing that would be read as markup.
std::string markdown_text(std::string_view raw);

}  // namespace dnnsweep
