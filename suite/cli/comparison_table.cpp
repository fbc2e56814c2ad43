#include "suite/cli/comparison_table.hpp"

#include "suite/cli/case_table.hpp"
#include "suite/compare/formats.hpp"

namespace dnnsweep {

Colour colour_of_verdict(std::string_view verdict) {
  if (verdict == name_of(Verdict::same)) return Colour::none;
  if (verdict == name_of(Verdict::faster)) return Colour::green;
  return verdict == name_of(Verdict::inconclusive) ? Colour::yellow : Colour::red;
}

std::string format_comparison_table(const Comparison& comparison, const Screen& screen) {
  if (!screen.is_terminal()) return format_comparison(comparison, Format::table);
  std::vector<TableColumn> columns = finding_columns(comparison.metric);
  columns.front().heading.colour_of = colour_of_verdict;
  columns.push_back({{"platform"}, ColumnRole::platform});
  std::vector<CaseRow> rows;
  rows.reserve(comparison.findings.size());
  for (const Finding& finding : comparison.findings) {
    Cells cells = finding_cells(finding);
    cells.push_back(finding.pair->platform);
    rows.push_back({&finding.pair->row().spec, std::move(cells),
                    colour_of_verdict(name_of(finding.verdict)) == Colour::red});
  }
  const std::string table = format_case_table(columns, std::move(rows), screen);
  return table + (table.empty() ? "" : "\n") + wrap(text_below_table(comparison), screen, 4);
}

}  // namespace dnnsweep
