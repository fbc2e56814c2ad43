#include "suite/compare/formats.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "suite/compare/provenance.hpp"
#include "suite/io/csv.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/words.hpp"
#include "suite/results/case_table.hpp"

namespace dnnsweep {
namespace {

constexpr const char* differences_title = "What differs, from BASE to NEW:";

/// BASE's is the one that the speedup implies.
struct Values {
  std::optional<double> base_value, new_value;  // for an example, in the metric's unit
  std::optional<double> base_ms, new_ms;        // of a step
};

Values values_of(const Finding& finding, Metric metric) {
  if (!finding.speedup) return {};
  const Row &baseline = *last_timed(finding.pair.baseline), &candidate = finding.pair.row();
  const double to = finding.new_value.value(), from = to * *finding.speedup;
  if (metric != Metric::time) return {from, to, baseline.step_ms, candidate.step_ms};
  return {from, to, from * static_cast<double>(baseline.spec[Key::batch]),
          to * static_cast<double>(candidate.spec[Key::batch])};
}

Table table_of(const Comparison& comparison, Redactor* redactor) {
  const bool of_time = comparison.metric == Metric::time;
  const std::string_view unit = of_time ? "ms" : unit_of(comparison.metric);
  Table table{{{"verdict", colour_of_verdict},
               {of_time ? "speedup (95%)" : "gain (95%)"},
               {fmt::format("BASE {}", unit), Align::right},
               {fmt::format("NEW {}", unit), Align::right},
               {"case", ColumnRole::id},
               {"note", ColumnRole::note}}};
  const auto rounded = [](std::optional<double> value) { return value ? format_number(*value) : ""; };
  for (const Finding& finding : comparison.findings) {
    const Values values = values_of(finding, comparison.metric);
    const std::string label = finding.pair.short_name();
    table.rows.push_back({std::string(name_of(finding.verdict)),
                          finding.speedup ? speedup_text(*finding.speedup, finding.interval) : "",
                          rounded(of_time ? values.base_ms : values.base_value),
                          rounded(of_time ? values.new_ms : values.new_value),
                          redactor ? redactor->text(label) : label, note_of(finding, redactor)});
  }
  return table;
}

/// On a terminal the cases are grouped, and those with a failing verdict come first.
std::string as_text(const Comparison& comparison, const Screen& screen) {
  Table table = table_of(comparison, nullptr);
  std::vector<const Case*> cases;
  if (screen.is_terminal()) table.columns.emplace_back("platform", ColumnRole::label);
  for (const Finding& finding : comparison.findings) {
    if (screen.is_terminal()) table.rows[cases.size()].push_back(finding.pair.platform);
    table.groups.emplace_back(Criteria().fails_on(finding.verdict) ? "failing" : "");
    cases.push_back(&finding.pair.row().spec);
  }
  std::string below;
  if (const auto lines = describe_differences(comparison.findings); !lines.empty())
    below = fmt::format("{}\n  {}\n\n", differences_title, fmt::join(lines, "\n  "));
  for (const std::string& line : summary_lines(comparison)) below += line + '\n';
  return (cases.empty() ? "" : format_case_table(std::move(table), cases, screen) + '\n') +
         wrap(below, screen, 4);
}

std::string as_markdown(const Comparison& comparison) {
  Redactor redactor;
  const std::vector<std::string> differing = describe_differences(comparison.findings, &redactor);
  std::string text;
  for (const std::string& line : summary_lines(comparison))
    text += markdown_text(redactor.text(line)) + "\n\n";
  if (!differing.empty()) {
    text += fmt::format("{}\n\n", differences_title);
    for (const std::string& line : differing) text += "- " + markdown_text(line) + '\n';
    text += '\n';
  }
  return text + table_of(comparison, &redactor).markdown();
}

std::string rounds_in(const Rows& runs) {
  std::size_t rounds = 0;
  for (const Row* row : runs) rounds += row->round_ms.size();
  return rounds == 0 ? "" : fmt::to_string(rounds);
}

std::string as_csv(const Comparison& comparison) {
  std::string text = csv_line({"case", "speedup", "verdict", "speedup_low", "speedup_high", "base_ms",
                               "new_ms", "base_rounds", "new_rounds", "platform", "base_case", "gate", "note",
                               "by", "base_value", "new_value", "name"});
  for (const Finding& finding : comparison.findings) {
    const Pair& pair = finding.pair;
    const auto& interval = finding.interval;
    const Values values = values_of(finding, comparison.metric);
    text += csv_line(
        {pair.row().id, csv_real(finding.speedup), std::string(name_of(finding.verdict)),
         interval ? csv_real(interval->low) : "", interval ? csv_real(interval->high) : "",
         csv_real(values.base_ms), csv_real(values.new_ms), rounds_in(pair.baseline),
         rounds_in(pair.candidate), pair.platform, pair.baseline.empty() ? "" : pair.baseline.back()->id,
         finding.fails_gate ? "fail" : "pass", note_of(finding), std::string(name_of(comparison.metric)),
         csv_real(values.base_value), csv_real(values.new_value), pair.row().spec.name});
  }
  return text;
}

std::string mean_line(const Comparison& comparison) {
  if (!comparison.mean) {
    return comparison.count(Verdict::mismatch) > 0
               ? "No case has times for the same work. dnnsweep check shows which backend is wrong."
               : "No case in common has times for the same work. --ignore KEY joins across a key.";
  }
  const bool of_time = comparison.metric == Metric::time;
  const auto& [ratio, interval, verdict] = *comparison.mean;
  return fmt::format(
      "Geometric mean {} over {}: {}, {}. Above 1, NEW {}.", of_time ? "speedup" : "gain",
      counted(comparison.matched, "case"), speedup_text(ratio, interval), name_of(verdict),
      of_time ? "is faster" : fmt::format("has the lower {} for each example", name_of(comparison.metric)));
}

}  // namespace

Format format_of(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().string());
  if (extension == ".txt") return Format::table;
  if (extension == ".md" || extension == ".markdown") return Format::markdown;
  if (extension == ".xml") return Format::junit;
  return extension == ".json" ? Format::benchmark : Format::csv;
}

std::string format_comparison(const Comparison& comparison, Format format, const Screen& screen) {
  if (format == Format::csv) return as_csv(comparison);
  if (format == Format::markdown) return as_markdown(comparison);
  if (format == Format::junit) return format_junit(comparison);
  if (format == Format::benchmark) return format_benchmark_json(comparison, &Pair::candidate);
  return as_text(comparison, screen);
}

Colour colour_of_verdict(std::string_view verdict) {
  if (verdict == name_of(Verdict::same)) return Colour::none;
  if (verdict == name_of(Verdict::faster)) return Colour::green;
  return verdict == name_of(Verdict::inconclusive) ? Colour::yellow : Colour::red;
}

std::string note_of(const Finding& finding, Redactor* redactor) {
  std::string note = redactor ? redactor->text(finding.note) : finding.note;
  for (const auto& [label, row] : finding.quotes) {
    std::vector<std::string> parts;
    if (row->status != Status::ok) parts.emplace_back(name_of(row->status));
    if (!row->message.empty()) parts.push_back(redactor ? redactor->message(*row) : row->message);
    note += fmt::format("{}{}: {}", note.empty() ? "" : "; ", label, fmt::join(parts, ", "));
  }
  return note;
}

std::vector<std::string> summary_lines(const Comparison& comparison) {
  std::vector<std::string> counts;
  for (const std::string_view name : names(Verdict{})) {
    const std::size_t count = comparison.count(*from_name<Verdict>(name));
    if (count > 0) counts.push_back(fmt::format("{} {}", fmt::group_digits(count), name));
  }
  std::vector<std::string> lines;
  if (!counts.empty()) lines.push_back(fmt::format("Verdicts: {}.", fmt::join(counts, ", ")));
  lines.push_back(mean_line(comparison));
  lines.insert(lines.end(), comparison.remarks.begin(), comparison.remarks.end());
  return lines;
}

std::string gate_line(const Comparison& comparison) {
  if (!comparison.passes_gate()) return "The gate failed.";
  const std::size_t inconclusive = comparison.count(Verdict::inconclusive);
  if (inconclusive == 0) return "The gate passed.";
  return fmt::format("The gate passed, but left {} inconclusive.", counted(inconclusive, "case"));
}

}  // namespace dnnsweep
