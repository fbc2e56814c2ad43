#include "suite/cli/results_table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "suite/cli/case_table.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

constexpr std::size_t most_rows = 100;

std::string number(std::optional<double> value) { return value ? format_number(*value) : ""; }
std::string percent(std::optional<double> share) { return share ? fmt::format("{:.0f}%", *share * 100) : ""; }

Colour colour_of(std::string_view status) {
  const auto named = from_name<Status>(status);
  return named && is_failure(*named) ? Colour::red : Colour::yellow;
}

}  // namespace

std::string format_results_table(std::span<const Row> rows, const Screen& screen) {
  if (rows.empty()) return "";
  std::vector<const Row*> shown;
  std::map<std::string_view, std::size_t> case_order;
  for (const Row& row : rows) {
    shown.push_back(&row);
    case_order.try_emplace(row.id, case_order.size());
  }
  std::ranges::sort(shown, {}, [&](const Row* row) {
    return std::tie(case_order.at(row->id), row->backend, row->threads);
  });
  if (shown.size() > most_rows) {
    std::ranges::stable_partition(shown, is_failure, &Row::status);
    shown.resize(most_rows);
  }
  const bool backends_vary =
      std::ranges::count(rows, rows.front().backend, &Row::backend) != std::ssize(rows);
  const bool threads_vary = std::ranges::count(rows, rows.front().threads, &Row::threads) != std::ssize(rows);

  std::vector<CaseRow> table;
  table.reserve(shown.size());
  for (const Row* row : shown) {
    table.push_back({&row->spec,
                     {short_id(row->spec), backends_vary ? row->backend : "",
                      threads_vary && row->threads ? fmt::to_string(*row->threads) : "", number(row->step_ms),
                      percent(row->spread), number(row->examples_per_s), number(row->gflops_per_s),
                      percent(row->utilisation),
                      row->status == Status::ok ? "" : std::string(name_of(row->status)), row->message}});
  }
  constexpr Align right = Align::right;
  const std::vector<TableColumn> columns{{{"case"}, ColumnRole::id},
                                         {{"backend"}, ColumnRole::platform},
                                         {{"threads", right}, ColumnRole::platform},
                                         {{"step ms", right}},
                                         {{"spread", right}},
                                         {{"examples/s", right}},
                                         {{"GFLOP/s", right}},
                                         {{"of peak", right}},
                                         {{"status", Align::left, colour_of}},
                                         {{"note"}, ColumnRole::footnote}};
  std::string text = format_case_table(columns, std::move(table), screen);
  if (shown.size() < rows.size()) {
    // In a pipe, the count comes before the footnotes.
    const std::size_t end =
        screen.is_terminal() ? text.size() - 1 : std::min(text.find("\n[1] "), text.size() - 1);
    text.insert(end + 1, fmt::format("and {}\n", counted(rows.size() - shown.size(), "more row")));
  }
  return text;
}

std::string count_statuses(std::span<const Row> rows) {
  if (rows.empty()) return "No rows";
  std::vector<std::string> counts;
  for (const std::string_view name : names(Status{})) {
    const auto count = std::ranges::count(rows, *from_name<Status>(name), &Row::status);
    if (count > 0) counts.push_back(fmt::format("{} {}", fmt::group_digits(count), name));
  }
  return fmt::format("{} ({})", counted(rows.size(), "row"), fmt::join(counts, ", "));
}

}  // namespace dnnsweep
