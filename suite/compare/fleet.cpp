#include "suite/compare/fleet.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "suite/compare/pairs.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/words.hpp"
#include "suite/results/redactor.hpp"
#include "suite/results/same_work.hpp"

namespace dnnsweep {
namespace {

/// Iglewicz and Hoaglin's limit for the modified z-score.
constexpr double outlier_score = 3.5;
constexpr double deviations_per_mad = 1.4826;

/// Of two members, the faster one is the median.
double lower_median(std::vector<double> values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

struct Member {
  MemberFinding finding;
  std::vector<double> slowdowns = {};  // logarithms, one for each case
  std::map<Verdict, std::vector<std::string>> faults = {};
  std::size_t unverified = 0;  // cases

  double slowdown() const {
    return std::reduce(slowdowns.begin(), slowdowns.end()) / static_cast<double>(slowdowns.size());
  }
};

/// The members that have the same backend and device.
class Peers {
 public:
  explicit Peers(Metric metric) : metric_(metric) {}

  void add(const std::string& name, const RowPointer& row, const MemberFinding& blank) {
    members_.try_emplace(name, blank);
    RunRows& runs = cases_[{row->request_id(), row->threads}][name];
    runs.push_back({row, runs.size()});
  }

  std::vector<MemberFinding> judge(double threshold) {
    for (const auto& [key, rows] : cases_) compare_case(rows);
    std::vector<double> distances;
    for (const auto& [name, member] : members_) {
      if (!member.slowdowns.empty()) distances.push_back(std::abs(member.slowdown()));
    }
    const double deviation = distances.empty() ? 0 : deviations_per_mad * lower_median(distances);
    std::vector<MemberFinding> findings;
    findings.reserve(members_.size());
    for (auto& [name, member] : members_) findings.push_back(conclude(member, deviation, threshold));
    return findings;
  }

 private:
  using ByMember = std::map<std::string, RunRows>;

  /// A few other members decide, by their majority.
  static WorkCheck check_against_peers(const Row* row, std::span<const Row* const> timed) {
    WorkCheck all{.unverified = true};
    std::size_t asked = 0;
    for (const Row* other : timed) {
      if (other == row) continue;
      const WorkCheck check = check_work(*other, *row, "the others");
      all.unverified &= check.unverified;
      if (check.mismatch) all.notes.push_back(check.notes.front());
      if (++asked == 5) break;
    }
    all.mismatch = 2 * all.notes.size() > asked;
    return all;
  }

  void compare_case(const ByMember& by_member) {
    const std::string id = short_id(by_member.begin()->second.front().row->request());
    std::vector<const Row*> timed;
    for (const auto& [name, runs] : by_member) {
      if (const Row* row = last_timed(runs)) timed.push_back(row);
    }
    std::map<Member*, double> times;
    for (auto& [name, member] : members_) {
      const auto own = by_member.find(name);
      if (own == by_member.end()) {
        if (2 * by_member.size() > members_.size()) member.faults[Verdict::missing].push_back(id);
        continue;
      }
      const Row& last = *own->second.back().row;
      if (last.status != Status::ok) {
        if (2 * timed.size() >= by_member.size())
          member.faults[Verdict::failed].push_back(fmt::format("{} is {}", id, name_of(last.status)));
      } else if (const WorkCheck work = check_against_peers(&last, timed); work.mismatch) {
        member.faults[Verdict::mismatch].push_back(fmt::format("{}: {}", id, work.notes.front()));
      } else if (std::ranges::all_of(own->second, [&](const RunRow& run) {
                   return run.row->status != Status::ok || has_metric(*run.row, metric_);
                 })) {
        times[&member] = estimate_time(times_of({.baseline = own->second, .metric = metric_}).first);
        member.unverified += work.unverified && timed.size() > 1;
      }
    }
    if (times.size() < 2) return;
    const auto values = std::views::values(times);
    const double median_time = lower_median({values.begin(), values.end()});
    for (const auto& [member, time] : times) {
      member->slowdowns.push_back(std::log(time / median_time));
      if (member->finding.worst_speedup.value_or(HUGE_VAL) <= median_time / time) continue;
      member->finding.worst_speedup = median_time / time;
      member->finding.worst_case = id;
    }
  }

  static MemberFinding conclude(const Member& member, double deviation, double threshold) {
    MemberFinding finding = member.finding;
    finding.cases = member.slowdowns.size();
    if (finding.cases == 0) {
      finding.note = "no other member of its kind has its cases";
    } else {
      finding.speedup = std::exp(-member.slowdown());
      finding.verdict =
          verdict_of({member.slowdown(), 0, std::max(deviation, least_deviation), outlier_score}, threshold);
      if (finding.verdict == Verdict::inconclusive)
        finding.note = fmt::format("the members vary by {:.0f}%", 100 * deviation);
    }
    std::vector<std::string> notes;
    for (const auto& [verdict, faults] : member.faults) {
      finding.verdict = verdict;
      notes.push_back(fmt::format("{} in {}, such as {}", name_of(verdict), counted(faults.size(), "case"),
                                  faults.front()));
    }
    if (!notes.empty()) finding.note = fmt::to_string(fmt::join(notes, "; "));
    if (member.unverified > 0)
      (finding.note += finding.note.empty() ? "" : "; ") +=
          counted(member.unverified, "case") + " unverified";
    return finding;
  }

  Metric metric_;
  std::map<std::string, Member> members_;
  std::map<std::pair<std::string, std::optional<std::int64_t>>, ByMember> cases_;  // by id and thread count
};

bool rows_name_members(const Side& files) {
  std::set<std::string> members;
  for (const Source& source : files) {
    for (const RowPointer& row : source.rows) members.insert(machine_of(*row));
  }
  return members.size() > 1;
}

/// The rows of a worker that never started have no device, and count with the backend's first.
std::map<PlatformKey, Peers> sort_into_peers(const Side& files, Metric metric) {
  std::map<std::string_view, std::string> first_devices;
  for (const Source& source : files) {
    if (!source.profiles.empty()) throw InputError(source.name + ": --fleet takes results, not profiles");
    for (const RowPointer& row : source.rows) {
      if (!row->device.empty()) first_devices.emplace(row->backend, row->device);
    }
  }
  const bool by_rows = rows_name_members(files);
  std::vector<std::string> paths(files.size());
  std::ranges::transform(files, paths.begin(), &Source::name);
  const std::vector<std::string> names = shareable_names(paths);
  std::map<PlatformKey, Peers> kinds;
  for (std::size_t file = 0; file < files.size(); ++file) {
    for (const RowPointer& row : files[file].rows) {
      PlatformKey kind{
          row->backend,
          {},
          row->device.empty() && is_failure(row->status) ? first_devices[row->backend] : row->device};
      const std::string host = by_rows && !row->host.empty() ? row->host : names[file];
      const std::string card = machine_of(*row) == row->host ? "" : row->device_id;
      const std::string platform = kind.full_name();
      if (!row->threads && row->spec.settings().data_parallel())
        kind.card = "several";  // its members are hosts, not cards
      kinds.try_emplace(kind, metric)
          .first->second.add(fmt::format("{} {}", host, card), row, {host, card, platform});
    }
  }
  return kinds;
}

}  // namespace

std::vector<MemberFinding> compare_fleet(const Side& files, double threshold, Metric metric) {
  std::vector<MemberFinding> findings;
  for (auto& [kind, peers] : sort_into_peers(files, metric))
    std::ranges::move(peers.judge(threshold), std::back_inserter(findings));
  if (std::ranges::all_of(findings, [](const MemberFinding& each) {
        return each.verdict == Verdict::inconclusive && each.cases == 0;
      })) {
    throw InputError(fmt::format(
        "--fleet needs two hosts or cards that timed the same case with the same backend, device "
        "and threads{}",
        metric == Metric::time ? "" : fmt::format(", or else the rows have {}", remedy_for(metric))));
  }
  std::ranges::stable_sort(findings, {},
                           [](const MemberFinding& each) { return severity(each.verdict, each.speedup); });
  return findings;
}

}  // namespace dnnsweep
