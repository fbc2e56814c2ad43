// Text in aligned columns.
#pragma once

#include <string>
#include <vector>

#include "suite/io/screen.hpp"

namespace dnnsweep {

enum class Align { left, right };

struct Heading {
  std::string title;
  Align align = Align::left;
  Colour (*colour_of)(std::string_view cell) = nullptr;
};

using Cells = std::vector<std::string>;

/// The headings, a rule and the rows, each ending in a line break. A column with only empty cells is left
/// out. Where the table is wider than a terminal, the headings are wrapped, and then the widest text columns.
std::string format_table(const std::vector<Heading>& headings, const std::vector<Cells>& rows,
                         const Screen& screen = {});

/// Whether the table fits the terminal without wrapping a cell.
bool table_fits(const std::vector<Heading>& headings, const std::vector<Cells>& rows, const Screen& screen);

}  // namespace dnnsweep
