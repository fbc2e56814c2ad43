#include "suite/compare/formats.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "suite/compare/shareable.hpp"
#include "suite/io/csv.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

constexpr const char* differences_title = "What differs, from BASE to NEW:";

std::string as_table(const Comparison& comparison) {
  std::vector<Cells> rows;
  rows.reserve(comparison.findings.size());
  for (const Finding& finding : comparison.findings) rows.push_back(finding_cells(finding));
  if (rows.empty()) return text_below_table(comparison);
  return Table{finding_columns(comparison.metric), std::move(rows)}.text() + '\n' +
         text_below_table(comparison);
}

std::string as_markdown(const Comparison& comparison) {
  std::string text;
  for (const std::string& line : summary_lines(comparison)) text += markdown_text(line) + "\n\n";
  if (!comparison.differences.empty()) {
    text += fmt::format("{}\n\n", differences_title);
    for (const std::string& line : comparison.differences) text += "- " + markdown_text(line) + '\n';
    text += '\n';
  }
  std::vector<Cells> rows(comparison.findings.size());
  std::ranges::transform(comparison.findings, rows.begin(), finding_cells);
  return text + Table{finding_columns(comparison.metric), std::move(rows)}.markdown();
}

std::string rounds_in(const RunRows& run_rows) {
  std::size_t rounds = 0;
  for (const RunRow& run_row : run_rows) rounds += run_row.row->round_ms.size();
  return rounds == 0 ? "" : fmt::to_string(rounds);
}

std::optional<double> base_value(const Finding& finding) {
  return finding.new_value ? std::optional(*finding.new_value * finding.speedup.value()) : std::nullopt;
}

std::string as_csv(const Comparison& comparison) {
  std::string text = csv_line({"case", "speedup", "verdict", "speedup_low", "speedup_high", "base_ms",
                               "new_ms", "base_rounds", "new_rounds", "platform", "base_case", "gate", "note",
                               "by", "base_value", "new_value"});
  for (const Finding& finding : comparison.findings) {
    const Pair& pair = *finding.pair;
    const auto& interval = finding.interval;
    text += csv_line({pair.id(), csv_real(finding.speedup), std::string(name_of(finding.verdict)),
                      interval ? csv_real(interval->low) : "", interval ? csv_real(interval->high) : "",
                      csv_real(finding.base_ms), csv_real(finding.new_ms), rounds_in(pair.baseline),
                      rounds_in(pair.candidate), pair.platform,
                      pair.baseline.empty() ? "" : pair.baseline.back().row->id,
                      finding.fails_gate ? "fail" : "pass", finding.note, std::string(name_of(pair.metric)),
                      csv_real(base_value(finding)), csv_real(finding.new_value)});
  }
  return text;
}

}  // namespace

Format format_of(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().string());
  if (extension == ".txt") return Format::table;
  if (extension == ".md" || extension == ".markdown") return Format::markdown;
  if (extension == ".xml") return Format::junit;
  return extension == ".json" ? Format::benchmark : Format::csv;
}

std::string format_comparison(const Comparison& comparison, Format format) {
  if (format == Format::csv) return as_csv(comparison);
  if (format == Format::markdown) return as_markdown(shareable(comparison));
  if (format == Format::junit) return format_junit(shareable(comparison));
  if (format == Format::benchmark) return format_benchmark_json(comparison, &Pair::candidate);
  return as_table(comparison);
}

std::vector<TableColumn> finding_columns(Metric metric) {
  const std::string_view unit = metric == Metric::time ? "ms" : unit_of(metric);
  return {{"verdict"},
          {metric == Metric::time ? "speedup (95%)" : "gain (95%)"},
          {fmt::format("BASE {}", unit), Align::right},
          {fmt::format("NEW {}", unit), Align::right},
          {"case", ColumnRole::id},
          {"note", ColumnRole::note}};
}

Cells finding_cells(const Finding& finding) {
  const auto time = [](std::optional<double> ms) { return ms ? format_number(*ms) : std::string(); };
  const bool of_time = finding.pair->metric == Metric::time;
  return {std::string(name_of(finding.verdict)),
          speedup_text(finding),
          time(of_time ? finding.base_ms : base_value(finding)),
          time(of_time ? finding.new_ms : finding.new_value),
          finding.pair->short_name(),
          finding.note};
}

std::string text_below_table(const Comparison& comparison) {
  std::string text;
  if (!comparison.differences.empty()) {
    text += fmt::format("{}\n  {}\n\n", differences_title, fmt::join(comparison.differences, "\n  "));
  }
  for (const std::string& line : summary_lines(comparison)) text += line + '\n';
  return text;
}

std::vector<std::string> summary_lines(const Comparison& comparison) {
  std::vector<std::string> counts;
  for (const std::string_view name : names(Verdict{})) {
    const std::size_t count = comparison.count(*from_name<Verdict>(name));
    if (count > 0) counts.push_back(fmt::format("{} {}", fmt::group_digits(count), name));
  }
  std::vector<std::string> lines;
  if (!counts.empty()) lines.push_back(fmt::format("Verdicts: {}.", fmt::join(counts, ", ")));
  if (comparison.geometric_mean && comparison.metric != Metric::time) {
    lines.push_back(fmt::format(
        "Geometric mean gain over {}: {:.3f} (above 1, and `faster`: NEW has the lower {} for each example).",
        counted(comparison.matched, "case"), *comparison.geometric_mean, name_of(comparison.metric)));
  } else if (comparison.geometric_mean) {
    lines.push_back(fmt::format("Geometric mean speedup over {}: {:.3f} (above 1, NEW is faster).",
                                counted(comparison.matched, "case"), *comparison.geometric_mean));
  } else if (comparison.count(Verdict::mismatch) > 0) {
    lines.emplace_back("No case has times for the same work. dnnsweep check shows which backend is wrong.");
  } else {
    lines.emplace_back("No case in common has times for the same work. --ignore KEY joins across a key.");
  }
  lines.insert(lines.end(), comparison.common_slowdowns.begin(), comparison.common_slowdowns.end());
  lines.insert(lines.end(), comparison.remarks.begin(), comparison.remarks.end());
  return lines;
}

std::string gate_line(const Comparison& comparison) {
  if (std::ranges::any_of(comparison.findings,
                          [](const Finding& each) { return each.far_slower && each.fails_gate; })) {
    return "The gate failed, as every case of a platform is far slower than in BASE. Check the libraries, "
           "the driver, the clock and the machine's load. If the change is to stay, record a new baseline.";
  }
  if (!comparison.passes_gate()) return "The gate failed.";
  const std::size_t inconclusive = comparison.count(Verdict::inconclusive);
  if (inconclusive == 0) return "The gate passed.";
  return fmt::format("The gate passed, but left {} inconclusive.", counted(inconclusive, "case"));
}

std::string speedup_text(const Finding& finding) {
  if (!finding.speedup) return {};
  if (!finding.interval) return fmt::format("{:.3f}", *finding.speedup);
  return fmt::format("{:.3f} ({:.3f} to {:.3f})", *finding.speedup, finding.interval->low,
                     finding.interval->high);
}

}  // namespace dnnsweep
