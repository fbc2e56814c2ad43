// The formats of a fleet and of two profiles.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "suite/compare/formats.hpp"
#include "suite/io/csv.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

constexpr Align right = Align::right;

/// The table for people, and the sentences that sum it up.
std::string with_summary(Table table, const std::vector<std::string>& summary, Format format,
                         const Screen& screen) {
  std::string text;
  if (format == Format::table) {
    for (const std::string& line : summary) text += one_line(line) + '\n';
    return (table.rows.empty() ? "" : table.text(screen) + '\n') + wrap(text, screen, 4);
  }
  if (format != Format::markdown) {
    throw InputError(
        fmt::format("fleets and profiles have the formats table, csv and markdown, not {}", name_of(format)));
  }
  Redactor redactor;
  for (const std::string& line : summary) text += markdown_text(redactor.text(line)) + "\n\n";
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    if (table.columns[i].role == ColumnRole::value) continue;  // a node's name may look like a path
    for (Cells& row : table.rows) row[i] = redactor.text(row[i]);
  }
  return text + table.markdown();
}

std::string summarise_steps(const ProfilePair& pair) {
  if (!pair.baseline || !pair.candidate)
    return fmt::format("{} is only in {}.", pair.short_name, pair.baseline ? "BASE" : "NEW");
  return fmt::format("{}: a step takes {} ms in BASE and {} ms in NEW.", pair.short_name,
                     format_number(pair.baseline->step_ms), format_number(pair.candidate->step_ms));
}

}  // namespace

std::string format_fleet(std::span<const MemberFinding> findings, const Criteria& criteria, Format format,
                         const Screen& screen) {
  std::string csv = csv_line({"host", "device_id", "platform", "speedup", "verdict", "cases", "worst_case",
                              "worst_speedup", "gate", "note"});
  Table table{{{"verdict", colour_of_verdict},
               {"host"},
               {"card"},
               {"platform", ColumnRole::label},
               {"speedup", right},
               {"cases", right},
               {"lowest", right},
               {"in the case", ColumnRole::note},
               {"note", ColumnRole::note}}};
  const auto ratio = [](std::optional<double> value) { return value ? speedup_text(*value, {}) : ""; };
  std::vector<std::string> outliers;
  for (const MemberFinding& each : findings) {
    const std::string verdict(name_of(each.verdict));
    const bool fails = criteria.fails_on(each.verdict);
    csv += csv_line({each.host, each.card, each.platform, csv_real(each.speedup), verdict,
                     fmt::to_string(each.cases), each.worst_case, csv_real(each.worst_speedup),
                     fails ? "fail" : "pass", each.note});
    table.rows.push_back({verdict, each.host, each.card, each.platform, ratio(each.speedup),
                          fmt::to_string(each.cases), ratio(each.worst_speedup),
                          fails || each.worst_speedup < 0.9 ? each.worst_case : "", each.note});
    if (fails) outliers.emplace_back(trimmed(each.host + ' ' + each.card));
  }
  if (format == Format::csv) return csv;
  const std::string members = counted(findings.size(), "member");
  return with_summary(std::move(table),
                      {fmt::format("Below 1, a member's {} for each example is above the median of its kind.",
                                   name_of(criteria.metric)),
                       outliers.empty() ? fmt::format("No outlier among {}.", members)
                                        : fmt::format("{} among {}: {}.", counted(outliers.size(), "outlier"),
                                                      members, fmt::join(outliers, ", "))},
                      format, screen);
}

std::string format_operations(std::span<const ProfilePair> pairs, double threshold, std::size_t top,
                              Format format, const Screen& screen) {
  std::string csv =
      csv_line({"case", "platform", "node", "op", "direction", "shapes", "loss_ms", "speedup", "base_ms",
                "new_ms", "base_kernel", "new_kernel", "base_benchdnn", "new_benchdnn"});
  Table table{{{"loss ms", right},
               {"BASE ms", right},
               {"NEW ms", right},
               {"node"},
               {"direction"},
               {"shapes"},
               {"case", ColumnRole::label},
               {"kernel", ColumnRole::note}}};
  const auto time = [](const Operation* side) { return side ? std::optional(side->time_ms) : std::nullopt; };
  const auto rounded = [](const Operation* side) { return side ? format_number(side->time_ms) : ""; };
  const auto kernel = [](const Operation* side) { return side ? side->kernel : "(none)"; };
  const Operation none;
  const std::vector<OperationChange> changes = changed_operations(pairs, threshold);
  for (const OperationChange& change : std::span(changes).first(std::min(top, changes.size()))) {
    const Operation &each = change.either(), &from = change.baseline ? *change.baseline : none,
                    &to = change.candidate ? *change.candidate : none;
    const std::string direction(name_of(each.direction));
    csv += csv_line({change.pair->id, change.pair->platform, each.node, each.op, direction, each.shapes,
                     csv_real(change.loss_ms()),
                     change.baseline && change.candidate ? csv_real(from.time_ms / to.time_ms) : "",
                     csv_real(time(change.baseline)), csv_real(time(change.candidate)), from.kernel,
                     to.kernel, from.benchdnn, to.benchdnn});
    table.rows.push_back({(change.loss_ms() < 0 ? "-" : "+") + format_number(std::abs(change.loss_ms())),
                          rounded(change.baseline), rounded(change.candidate), each.node, direction,
                          each.shapes, change.pair->short_name,
                          from.kernel == to.kernel ? "both: " + to.kernel
                                                   : fmt::format("BASE: {}; NEW: {}", kernel(change.baseline),
                                                                 kernel(change.candidate))});
  }
  if (format == Format::csv) return csv;
  std::vector<std::string> summary(pairs.size());
  std::ranges::transform(pairs, summary.begin(), summarise_steps);
  const auto other_kernels = std::ranges::count_if(
      changes, [&](const OperationChange& each) { return kernel(each.baseline) != kernel(each.candidate); });
  summary.push_back(fmt::format(
      "{} changed, {} with another kernel. A profile has no variance, so confirm a change by comparing runs.",
      counted(changes.size(), "operation"), other_kernels));
  return with_summary(std::move(table), summary, format, screen);
}

}  // namespace dnnsweep
