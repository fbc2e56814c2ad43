#include "suite/analysis/speedup.hpp"

#include "suite/results/same_work.hpp"
#include "suite/results/statistics.hpp"

namespace dnnsweep::analysis {
namespace {

/// Calls `visit(workload, speedup, check)` for each workload that both platforms have timed.
void for_each_common(const Group& group, Pairing pair, const auto& visit) {
  const auto rows = group.newest.find(pair.platform);
  const auto baselines = group.newest.find(pair.baseline);
  if (rows == group.newest.end() || baselines == group.newest.end()) return;
  for (const auto& [workload, row] : rows->second) {
    const auto baseline = baselines->second.find(workload);
    if (baseline == baselines->second.end() || !is_timed(*row) || !is_timed(*baseline->second)) continue;
    visit(workload, Speedup{row, baseline->second}, check_work(*baseline->second, *row));
  }
}

Contest hold_contest(const Study& study, Pairing pair) {
  Contest contest{pair};
  std::vector<double> ratios;
  for (const Group& group : study.groups) {
    for_each_common(group, pair, [&](std::size_t, const Speedup& speedup, const WorkCheck& check) {
      contest.mismatches += check.mismatch;
      if (check.mismatch) return;
      ratios.push_back(speedup.ratio());
      contest.wins += speedup.ratio() > 1;
      contest.without_checksum += check.lacks_checksum;
    });
  }
  contest.common = ratios.size();
  if (!ratios.empty()) contest.mean_speedup = geometric_mean(ratios);
  return contest;
}

}  // namespace

std::vector<Pairing> pairings(const Study& study) {
  constexpr std::size_t fully_paired = 12;
  std::vector<Pairing> pairs;
  for (std::size_t later = 1; later < study.platforms.size(); ++later) {
    for (std::size_t earlier = 0; earlier < (later < fully_paired ? later : 1); ++earlier) {
      pairs.push_back({later, earlier});
      pairs.push_back({earlier, later});
    }
  }
  return pairs;
}

std::vector<Speedup> speedups(const Group& group, Pairing pair) {
  std::vector<Speedup> found;
  for_each_common(group, pair, [&](std::size_t, const Speedup& speedup, const WorkCheck& check) {
    if (!check.mismatch) found.push_back(speedup);
  });
  return found;
}

std::vector<std::size_t> mismatched_workloads(const Group& group, Pairing pair) {
  std::vector<std::size_t> found;
  for_each_common(group, pair, [&](std::size_t workload, const Speedup&, const WorkCheck& check) {
    if (check.mismatch) found.push_back(workload);
  });
  return found;
}

std::vector<Contest> contests(const Study& study) {
  std::vector<Contest> held;
  for (const Pairing pair : pairings(study)) {
    if (pair.platform < pair.baseline) continue;
    const Contest contest = hold_contest(study, pair);
    if (contest.common + contest.mismatches == 0) continue;
    held.push_back(contest.mean_speedup >= 1 ? contest : hold_contest(study, {pair.baseline, pair.platform}));
  }
  std::ranges::stable_sort(held, std::greater(), [&](const Contest& each) {
    const auto is_whole = [&](std::size_t platform) { return study.platforms[platform].most_threads; };
    return std::pair(is_whole(each.pair.platform) + is_whole(each.pair.baseline), each.common);
  });
  return held;
}

}  // namespace dnnsweep::analysis
