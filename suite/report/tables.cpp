#include "suite/report/tables.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "suite/analysis/summary.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/words.hpp"
#include "suite/report/findings.hpp"
#include "suite/results/statistics.hpp"

namespace dnnsweep::analysis {
namespace {

using Json = nlohmann::json;

std::string joined(std::vector<std::string> parts) {
  std::erase(parts, "");
  return fmt::to_string(fmt::join(parts, " · "));
}

std::string flops_rate(std::optional<double> gflops_per_s) {
  if (!gflops_per_s) return "";
  return *gflops_per_s >= 1000 ? format_number(*gflops_per_s / 1000) + " TFLOP/s"
                               : format_number(*gflops_per_s) + " GFLOP/s";
}

using Rows = std::vector<const Row*>;

/// The most common first.
std::vector<std::pair<std::string_view, Rows>> by_message(const Rows& rows) {
  std::map<std::string_view, Rows> sorted;
  for (const Row* row : rows) sorted[row->message].push_back(row);
  std::vector<std::pair<std::string_view, Rows>> messages(sorted.begin(), sorted.end());
  std::ranges::stable_sort(messages, std::greater(), [](const auto& each) { return each.second.size(); });
  return messages;
}

/// The last line also counts all the messages that have no line of their own.
void add_messages(Json& lines, const std::string& platform, const Rows& rows) {
  constexpr std::size_t max_lines = 3;
  const auto messages = by_message(rows);
  std::size_t left = rows.size();
  for (std::size_t i = 0; i < std::min(messages.size(), max_lines); ++i) {
    const auto& [message, own] = messages[i];
    const std::size_t others = i + 1 == max_lines ? messages.size() - max_lines : 0;
    lines.push_back({{"platform", platform},
                     {"status", name_of(own.front()->status)},
                     {"cases", format_integer(others > 0 ? left : own.size())},
                     {"message", message},
                     {"example", own.front()->id},
                     {"others", others > 0 ? counted(others, "other message") : ""}});
    left -= own.size();
  }
}

}  // namespace

std::string platform_letter(std::size_t platform) {
  const std::size_t round = platform / 26;
  return static_cast<char>('A' + platform % 26) + (round > 0 ? std::to_string(round + 1) : "");
}

Json platform_table(const Study& study) {
  Json lines = Json::array();
  for (std::size_t i = 0; i < study.platforms.size(); ++i) {
    const PlatformSummary summary = summarise_platform(study, i);
    const Row& row = *summary.latest;
    const bool imported = row.source == "imported";
    lines.push_back(
        {{"letter", platform_letter(i)},
         {"name", study.platforms[i].name},
         {"device", row.device},
         {"details", joined({row.threads ? counted(*row.threads, "thread") : "", processor_of(row), row.isa,
                             row.library, row.driver, row.environment, row.time.substr(0, row.time.find('T')),
                             imported ? "imported: ceilings as stated, no fingerprint" : ""})},
         {"peak", flops_rate(row.peak_gflops_per_s)},
         {"bandwidth", row.bandwidth_gb_per_s ? format_number(*row.bandwidth_gb_per_s) + " GB/s" : ""},
         {"best", summary.best_utilised ? format_percent(*summary.best_utilised->utilisation) : ""},
         {"median", summary.best_utilised ? format_percent(median(summary.utilisations)) : ""},
         {"timed", format_integer(summary.timed)},
         {"cases", format_integer(summary.timed + summary.untimed.size())}});
  }
  return lines;
}

Json message_table(const Study& study) {
  Json lines = Json::array();
  for (std::size_t i = 0; i < study.platforms.size(); ++i) {
    const PlatformSummary summary = summarise_platform(study, i);
    std::map<Status, Rows> by_status;
    for (const Row* row : summary.untimed) by_status[row->status].push_back(row);
    for (const auto& [status, rows] : by_status) add_messages(lines, study.platforms[i].name, rows);
    add_messages(lines, study.platforms[i].name, summary.with_message);
  }
  return lines;
}

}  // namespace dnnsweep::analysis
