#include "suite/cli/results_table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "suite/io/table.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

constexpr std::size_t most_rows = 100;

std::string number(std::optional<double> value) { return value ? format_number(*value) : ""; }
std::string percent(std::optional<double> share) { return share ? fmt::format("{:.0f}%", *share * 100) : ""; }

std::string footnote(std::vector<std::string>& notes, const std::string& message) {
  if (message.empty()) return "";
  const auto place = std::ranges::find(notes, message) - notes.begin();
  if (place == std::ssize(notes)) notes.push_back(message);
  return fmt::format("[{}]", place + 1);
}

}  // namespace

std::string format_results_table(std::span<const Row> rows) {
  if (rows.empty()) return "";
  std::vector<const Row*> shown;
  std::map<std::string_view, std::size_t> places;
  for (const Row& row : rows) {
    shown.push_back(&row);
    places.try_emplace(row.id, places.size());
  }
  std::ranges::sort(shown, {},
                    [&](const Row* row) { return std::tie(places.at(row->id), row->backend, row->threads); });
  if (shown.size() > most_rows) {
    std::ranges::stable_partition(shown, is_failure, &Row::status);
    shown.resize(most_rows);
  }
  const bool backends_vary =
      std::ranges::count(rows, rows.front().backend, &Row::backend) != std::ssize(rows);
  const bool threads_vary = std::ranges::count(rows, rows.front().threads, &Row::threads) != std::ssize(rows);

  std::vector<std::string> notes;
  std::vector<Cells> cells;
  cells.reserve(shown.size());
  for (const Row* row : shown) {
    cells.push_back({short_id(row->spec), backends_vary ? row->backend : "",
                     threads_vary && row->threads ? fmt::to_string(*row->threads) : "", number(row->step_ms),
                     percent(row->spread), number(row->examples_per_s), number(row->gflops_per_s),
                     percent(row->utilisation),
                     row->status == Status::ok ? "" : std::string(name_of(row->status)),
                     footnote(notes, row->message)});
  }
  constexpr Align right = Align::right;
  std::string text = format_table({{"case"},
                                   {"backend"},
                                   {"threads", right},
                                   {"step ms", right},
                                   {"spread", right},
                                   {"examples/s", right},
                                   {"GFLOP/s", right},
                                   {"of peak", right},
                                   {"status"},
                                   {"note"}},
                                  cells);
  if (shown.size() < rows.size())
    text += fmt::format("and {}\n", counted(rows.size() - shown.size(), "more row"));
  for (std::size_t i = 0; i < notes.size(); ++i) text += fmt::format("[{}] {}\n", i + 1, one_line(notes[i]));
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
