#include "suite/compare/provenance.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "suite/io/words.hpp"
#include "suite/results/library_text.hpp"

namespace dnnsweep {
namespace {

constexpr std::size_t most_lines_for_a_column = 3;

std::string shown(const std::string& text) { return text.empty() ? "(none)" : one_line(text); }
template <class Number>
std::string shown(OptionalNumber<Number> number) {
  return number ? fmt::to_string(*number) : "(none)";
}

/// The entries of a NAME=VALUE;NAME=VALUE list that the other lacks.
std::string only_in(const std::string& list, const std::string& other) {
  std::vector<std::string_view> entries = split(list, ';');
  for (const std::string_view shared : split(other, ';')) std::erase(entries, shared);
  return shown(fmt::to_string(fmt::join(entries, ";")));
}

/// How many cases show each change of one column.
struct Tally {
  std::string column;
  std::map<std::string, std::size_t> cases;
};

void count(std::vector<Tally>& tallies, const Difference& difference) {
  auto tally = std::ranges::find(tallies, difference.column, &Tally::column);
  if (tally == tallies.end()) tally = tallies.insert(tally, {difference.column, {}});
  ++tally->cases[difference.baseline + " -> " + difference.candidate];
}

std::vector<Difference> redacted_differences(Row baseline, Row candidate, Redactor& redactor) {
  redactor.apply(baseline);
  redactor.apply(candidate);
  return differences(baseline, candidate);
}

}  // namespace

std::vector<Difference> differences(const Row& baseline, const Row& candidate) {
  std::vector<Difference> found;
  const auto check = [&](const char* column, auto Row::* field) {
    if (baseline.*field != candidate.*field)
      found.push_back({column, shown(baseline.*field), shown(candidate.*field)});
  };
  const auto check_list = [&](const char* column, InternedString Row::* field) {
    if (baseline.*field == candidate.*field) return;
    Difference difference{column, only_in(baseline.*field, candidate.*field),
                          only_in(candidate.*field, baseline.*field)};
    if (difference.baseline != difference.candidate) found.push_back(std::move(difference));
  };
  check("backend", &Row::backend);
  check("device", &Row::device);
  check("threads", &Row::threads);
  check("throttling", &Row::throttling);
  check("source", &Row::source);
  check_list("tags", &Row::tags);
  check("host", &Row::host);
  if (!baseline.cpu_family.empty() && !candidate.cpu_family.empty()) {  // older rows lack these
    check("cpu_family", &Row::cpu_family);
    check("cpu_model", &Row::cpu_model);
    check("os_kernel", &Row::os_kernel);
    // The kernel reserves a little more or less at each boot.
    const auto gigabytes = [](const Row& row) {
      return static_cast<double>(row.host_memory_bytes.value_or(0)) / 1e9;
    };
    if (std::abs(gigabytes(baseline) - gigabytes(candidate)) > 1)
      check("host_memory_bytes", &Row::host_memory_bytes);
  }
  check("isa", &Row::isa);
  check("numa_nodes", &Row::numa_nodes);
  check("suite_version", &Row::suite_version);
  if (!may_be_same_library(baseline.library, candidate.library)) check("library", &Row::library);
  check("driver", &Row::driver);
  check_list("environment", &Row::environment);
  check("rounds", &Row::rounds);
  check("repeats", &Row::repeats);
  check("warmup_ms", &Row::warmup_ms);
  check("sample_time_ms", &Row::sample_time_ms);
  return found;
}

std::vector<std::string> describe_differences(std::span<const Finding> findings, Redactor* redactor) {
  std::vector<Tally> tallies;
  std::size_t compared = 0;
  std::size_t other_kernels = 0;
  for (const Finding& finding : findings) {
    const Row* baseline = last_timed(finding.pair.baseline);
    const Row* candidate = last_timed(finding.pair.candidate);
    if (!baseline || !candidate) continue;
    ++compared;
    std::vector<Difference> found = differences(*baseline, *candidate);
    if (redactor && !found.empty()) found = redacted_differences(*baseline, *candidate, *redactor);
    for (const Difference& difference : found) count(tallies, difference);
    other_kernels +=
        !baseline->kernels.empty() && !candidate->kernels.empty() && baseline->kernels != candidate->kernels;
  }

  std::vector<std::string> lines;
  for (const auto& [column, cases] : tallies) {
    std::size_t listed = 0;
    for (const auto& [change, number] : cases) {
      if (listed++ == most_lines_for_a_column) {
        lines.push_back(fmt::format("{}: and {} more", column, cases.size() - most_lines_for_a_column));
        break;
      }
      const std::string extent = number == compared ? "" : fmt::format(" ({})", counted(number, "case"));
      lines.push_back(fmt::format("{}: {}{}", column, change, extent));
    }
  }
  if (other_kernels > 0) lines.push_back("kernels: others were chosen for " + counted(other_kernels, "case"));
  return lines;
}

}  // namespace dnnsweep
