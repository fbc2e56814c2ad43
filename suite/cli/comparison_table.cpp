#include "suite/cli/comparison_table.hpp"

#include "suite/compare/formats.hpp"
#include "suite/results/case_table.hpp"

namespace dnnsweep {

Colour colour_of_verdict(std::string_view verdict) {
  if (verdict == name_of(Verdict::same)) return Colour::none;
  if (verdict == name_of(Verdict::faster)) return Colour::green;
  return verdict == name_of(Verdict::inconclusive) ? Colour::yellow : Colour::red;
}

std::string format_comparison_table(const Comparison& comparison, const Screen& screen) {
  if (!screen.is_terminal()) return format_comparison(comparison, Format::table);
  Table findings{finding_columns(comparison.metric)};
  findings.columns.front().colour_of = colour_of_verdict;
  findings.columns.emplace_back("platform", ColumnRole::label);
  std::vector<const Case*> cases;
  for (const Finding& finding : comparison.findings) {
    findings.rows.emplace_back(finding_cells(finding)).push_back(finding.pair->platform);
    findings.groups.emplace_back(colour_of_verdict(name_of(finding.verdict)) == Colour::red ? "failing" : "");
    cases.push_back(&finding.pair->row().spec);
  }
  const std::string table = format_case_table(std::move(findings), cases, screen);
  return table + (table.empty() ? "" : "\n") + wrap(text_below_table(comparison), screen, 4);
}

}  // namespace dnnsweep
