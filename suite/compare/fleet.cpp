#include "suite/compare/fleet.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "models/labels.hpp"
#include "suite/io/words.hpp"
#include "suite/results/platform_key.hpp"
#include "suite/results/redactor.hpp"
#include "suite/results/same_work.hpp"
#include "suite/results/statistics.hpp"

namespace dnnsweep {
namespace {

/// Iglewicz and Hoaglin's limit for the modified z-score.
constexpr double outlier_score = 3.5;

using Member = std::pair<std::string, std::string>;  // a host and a card

/// The machines that have the same backend and device.
struct Peers {
  std::set<Member> members;
  /// Each member's newest row, by the case's id and the thread count.
  std::map<std::pair<std::string, std::optional<std::int64_t>>, std::map<Member, const Row*>> cases;

  void add(const Member& member, const Row* row) {
    members.insert(member);
    keep_newer(cases[{row->request_id(), row->threads}][member], row);
  }
};

/// The row with the median time among those that computed what most of a few others did.
const Row* median_row(Rows timed, Metric metric) {
  const Rows few(timed.begin(), timed.begin() + std::min<std::ptrdiff_t>(std::ssize(timed), 5));
  std::erase_if(timed, [&](const Row* row) {
    const auto differs = [&](const Row* other) { return check_work(*other, *row).mismatch; };
    return !has_metric(*row, metric) || 2 * std::ranges::count_if(few, differs) > std::ssize(few);
  });
  if (timed.empty()) return few.front();
  const Runs runs = rounds_of({.baseline = timed}, metric).baseline;
  return timed[std::ranges::find(runs, fastest_of(runs), [](const Rounds& each) { return each.front(); }) -
               runs.begin()];
}

/// Pairs each member's rows with the median ones. Only a failure counts if most members lack a time.
std::map<Member, std::vector<Pair>> pair_with_medians(const Peers& peers, Metric metric) {
  std::map<Member, std::vector<Pair>> pairs;
  for (const auto& [key, rows] : peers.cases) {
    Rows timed;
    for (const auto& [member, row] : rows) {
      if (row->status == Status::ok) timed.push_back(row);
    }
    Rows median;
    if (!timed.empty()) median.push_back(median_row(timed, metric));
    for (const auto& [member, row] : rows) {
      if (row->status == Status::ok ? timed.size() > 1
                                    : is_failure(row->status) || 2 * timed.size() >= rows.size())
        pairs[member].push_back({.baseline = median, .candidate = {row}});
    }
    if (timed.empty() || 2 * rows.size() <= peers.members.size()) continue;
    for (const Member& member : peers.members) {
      if (!rows.contains(member)) pairs[member].push_back({.baseline = median});
    }
  }
  return pairs;
}

std::ptrdiff_t count_from_earlier_runs(const Comparison& comparison) {
  const Row* newest = nullptr;
  for (const Finding& each : comparison.findings) {
    for (const Row* row : each.pair.candidate) keep_newer(newest, row);
  }
  return std::ranges::count_if(comparison.findings, [&](const Finding& each) {
    return !each.pair.candidate.empty() && each.pair.row().run_id != newest->run_id;
  });
}

/// All but the verdict on its speed, which depends on the other members.
void describe(MemberFinding& member, const Comparison& comparison) {
  std::vector<std::string> notes;
  for (const Verdict verdict : {Verdict::missing, Verdict::failed, Verdict::mismatch}) {
    const auto first = std::ranges::find(comparison.findings, verdict, &Finding::verdict);
    if (first == comparison.findings.end()) continue;
    member.verdict = verdict;
    notes.push_back(fmt::format("{} in {}, such as {}", name_of(verdict),
                                counted(comparison.count(verdict), "case"), first->pair.short_name()));
    if (verdict == Verdict::failed) notes.back() += fmt::format(" is {}", name_of(first->pair.row().status));
    if (verdict == Verdict::mismatch) notes.back() += ": " + first->note;
  }
  if (const auto count = std::ranges::count_if(comparison.findings, &Finding::unverified); count > 0)
    notes.push_back(counted(count, "case") + " unverified");
  if (notes.empty() && !comparison.mean) notes.emplace_back("no other member of its kind has its cases");
  if (const auto count = count_from_earlier_runs(comparison); count > 0)
    notes.push_back(counted(count, "case") + " not in its newest run, and taken from an earlier one");
  member.note = fmt::to_string(fmt::join(notes, "; "));
  if (!comparison.mean) return;

  auto timed = comparison.findings | std::views::filter(&Finding::is_timed);
  const Finding& worst = *std::ranges::min_element(timed, {}, &Finding::speedup);
  member.speedup = comparison.mean->ratio;
  member.cases = comparison.matched;
  member.worst_case = label_of(worst.pair.row().request());
  member.worst_speedup = worst.speedup;
}

std::vector<MemberFinding> judge_peers(const PlatformKey& kind, const Peers& peers,
                                       const Criteria& criteria) {
  auto pairs = pair_with_medians(peers, criteria.metric);
  std::vector<MemberFinding> findings;
  std::vector<double> distances;  // from the median, as logarithms
  for (const Member& member : peers.members) {
    MemberFinding& finding = findings.emplace_back(member.first, member.second, kind.full_name());
    describe(finding, compare(std::move(pairs[member]), criteria));
    if (finding.speedup) distances.push_back(std::abs(std::log(*finding.speedup)));
  }
  const double deviation = distances.empty() ? 0 : deviations_per_mad * lower_median(distances);
  for (MemberFinding& finding : findings) {
    if (!finding.speedup || finding.verdict != Verdict::inconclusive) continue;
    const double distance = std::abs(std::log(*finding.speedup));
    if (distance <= std::log1p(criteria.threshold)) {
      finding.verdict = Verdict::same;
    } else if (distance > outlier_score * deviation) {
      finding.verdict = finding.speedup < 1 ? Verdict::slower : Verdict::faster;
    } else {
      finding.note +=
          fmt::format("{}the members vary by {:.0f}%", finding.note.empty() ? "" : "; ", 100 * deviation);
    }
  }
  return findings;
}

}  // namespace

std::vector<MemberFinding> compare_fleet(const Side& files, const Criteria& criteria) {
  std::vector<std::string> paths;
  std::set<std::string> machines;
  std::map<std::string, std::string> devices;  // each backend's first, for a worker that never started
  for (const Source& file : files) {
    paths.push_back(file.name);
    for (const Row* row : file.rows) {
      machines.insert(machine_of(*row));
      if (!row->device.empty()) devices.try_emplace(row->backend, row->device);
    }
  }
  const std::vector<std::string> names = shareable_names(paths);

  std::vector<MemberFinding> findings;
  // Also by whether the rows are of several cards, as the members are then hosts.
  std::map<std::pair<PlatformKey, bool>, Peers> kinds;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (files[i].rows.empty())
      findings.push_back({.host = names[i], .verdict = Verdict::missing, .note = "the file has no rows"});
    for (const Row* row : files[i].rows) {
      const bool never_started = row->device.empty() && is_failure(row->status);
      const PlatformKey kind{row->backend, {}, never_started ? devices[row->backend] : row->device.str()};
      kinds[{kind, !row->threads && row->spec.settings().data_parallel()}].add(
          {machines.size() > 1 && !row->host.empty() ? row->host.str() : names[i],
           machine_of(*row) == row->host ? "" : row->device_id},
          row);
    }
  }
  for (const auto& [kind, peers] : kinds)
    std::ranges::move(judge_peers(kind.first, peers, criteria), std::back_inserter(findings));
  std::ranges::stable_sort(findings, {},
                           [](const MemberFinding& each) { return severity(each.verdict, each.speedup); });
  return findings;
}

}  // namespace dnnsweep
