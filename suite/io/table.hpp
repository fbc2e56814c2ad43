// Aligned columns for a terminal.
#pragma once

#include <string>
#include <vector>

namespace dnnsweep {

enum class Align { left, right };

struct Heading {
  std::string title;
  Align align = Align::left;
};

using Cells = std::vector<std::string>;

/// The headings, a rule and the rows, each ending in a line break. A column with only empty cells is left
/// out.
std::string format_table(const std::vector<Heading>& headings, const std::vector<Cells>& rows);

}  // namespace dnnsweep
