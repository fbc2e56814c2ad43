#include "suite/cli/listings.hpp"

#include <fmt/format.h>

#include "suite/cli/comparison_table.hpp"
#include "suite/io/csv.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/words.hpp"
#include "suite/results/redactor.hpp"

namespace dnnsweep {
namespace {

constexpr Align right = Align::right;

std::string ratio(std::optional<double> value) { return value ? fmt::format("{:.3f}", *value) : ""; }
std::string rounded(std::optional<double> value) { return value ? format_number(*value) : ""; }

std::string summarise_steps(const Pair& pair) {
  if (pair.baseline.empty() || pair.candidate.empty())
    return fmt::format("{} is only in {}.", pair.short_name(), pair.baseline.empty() ? "NEW" : "BASE");
  const Profile &from = *pair.baseline.back().profile, &to = *pair.candidate.back().profile;
  return fmt::format("{}: a step takes {} ms in BASE and {} ms in NEW.", pair.short_name(),
                     format_number(from.step_ms), format_number(to.step_ms));
}

/// Markdown is made to be shared. A node's name may look like a path, so the columns of values stay as they
/// are.
std::string as_markdown(const Listing& listing) {
  Redactor redactor;
  std::string text;
  for (const std::string& line : listing.summary) text += markdown_text(redactor.text(line)) + "\n\n";
  if (listing.rows.empty()) return text;
  std::vector<Cells> rows = listing.rows;
  for (std::size_t i = 0; i < listing.columns.size(); ++i) {
    if (listing.columns[i].role == ColumnRole::value) continue;
    for (Cells& row : rows) row[i] = redactor.text(row[i]);
  }
  return text + Table{listing.columns, std::move(rows)}.markdown();
}

}  // namespace

std::string Listing::format(Format format, const Screen& screen) const {
  if (format == Format::csv) return csv;
  if (format != Format::table && format != Format::markdown)
    throw InputError(
        fmt::format("fleets and profiles have the formats table, csv and markdown, not {}", name_of(format)));
  if (format == Format::markdown) return as_markdown(*this);
  std::string text;
  for (const std::string& line : summary) text += one_line(line) + '\n';
  if (rows.empty()) return wrap(text, screen, 4);
  return Table{columns, rows}.text(screen) + '\n' + wrap(text, screen, 4);
}

Listing list_fleet(std::span<const MemberFinding> findings, Metric metric, bool strict) {
  Listing listing{{{"verdict", colour_of_verdict},
                   {"host"},
                   {"card"},
                   {"platform", ColumnRole::label},
                   {"speedup", right},
                   {"cases", right},
                   {"lowest", right},
                   {"in the case", ColumnRole::note},
                   {"note", ColumnRole::note}}};
  listing.csv = csv_line({"host", "device_id", "platform", "speedup", "verdict", "cases", "worst_case",
                          "worst_speedup", "gate", "note"});
  std::vector<std::string> outliers;
  for (const MemberFinding& each : findings) {
    const std::string verdict(name_of(each.verdict));
    const bool fails = each.fails_gate(strict);
    listing.rows.push_back({verdict, each.host, each.card, each.platform, ratio(each.speedup),
                            fmt::to_string(each.cases), ratio(each.worst_speedup),
                            fails || each.worst_speedup < 0.9 ? each.worst_case : "", each.note});
    listing.csv += csv_line({each.host, each.card, each.platform, csv_real(each.speedup), verdict,
                             fmt::to_string(each.cases), each.worst_case, csv_real(each.worst_speedup),
                             fails ? "fail" : "pass", each.note});
    if (fails) outliers.emplace_back(trimmed(each.host + ' ' + each.card));
  }
  listing.summary = {fmt::format("Below 1, a member's {} for each example is above the median of its kind.",
                                 name_of(metric)),
                     outliers.empty()
                         ? fmt::format("No outlier among {}.", counted(findings.size(), "member"))
                         : fmt::format("{} among {}: {}.", counted(outliers.size(), "outlier"),
                                       counted(findings.size(), "member"), fmt::join(outliers, ", "))};
  return listing;
}

Listing list_operations(std::span<const Pair> pairs, double threshold, std::size_t top) {
  if (std::ranges::all_of(pairs,
                          [](const Pair& pair) { return pair.baseline.empty() || pair.candidate.empty(); }))
    throw InputError("the profiles have no case in common; --ignore KEY joins across a key");
  Listing listing{{{"loss ms", right},
                   {"BASE ms", right},
                   {"NEW ms", right},
                   {"node"},
                   {"direction"},
                   {"shapes"},
                   {"case", ColumnRole::label},
                   {"kernel", ColumnRole::note}}};
  listing.csv = csv_line({"case", "platform", "node", "op", "direction", "shapes", "loss_ms", "speedup",
                          "base_ms", "new_ms", "base_kernel", "new_kernel", "base_benchdnn", "new_benchdnn"});
  const std::vector<OperationChange> changes = changed_operations(pairs, threshold);
  const Operation none;
  for (const OperationChange& change : std::span(changes).first(std::min(top, changes.size()))) {
    const auto time = [](const Operation* side) {
      return side ? std::optional(side->time_ms) : std::nullopt;
    };
    const auto kernel = [](const Operation* side) { return side ? side->kernel : "(none)"; };
    const Operation &each = change.either(), &from = change.baseline ? *change.baseline : none,
                    &to = change.candidate ? *change.candidate : none;
    const std::string direction(name_of(each.direction));
    listing.rows.push_back(
        {(change.loss_ms() < 0 ? "-" : "+") + format_number(std::abs(change.loss_ms())),
         rounded(time(change.baseline)), rounded(time(change.candidate)), each.node, direction, each.shapes,
         change.pair->short_name(),
         from.kernel == to.kernel
             ? "both: " + to.kernel
             : fmt::format("BASE: {}; NEW: {}", kernel(change.baseline), kernel(change.candidate))});
    listing.csv += csv_line({change.pair->id(), change.pair->platform, each.node, each.op, direction,
                             each.shapes, csv_real(change.loss_ms()),
                             change.baseline && change.candidate ? csv_real(from.time_ms / to.time_ms) : "",
                             csv_real(time(change.baseline)), csv_real(time(change.candidate)), from.kernel,
                             to.kernel, from.benchdnn, to.benchdnn});
  }
  for (const Pair& pair : pairs) listing.summary.push_back(summarise_steps(pair));
  listing.summary.push_back(
      fmt::format("{} changed. A profile has no variance, so confirm a change by comparing runs.",
                  counted(changes.size(), "operation")));
  return listing;
}

}  // namespace dnnsweep
