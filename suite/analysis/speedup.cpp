#include "suite/analysis/speedup.hpp"

#include "suite/results/statistics.hpp"

namespace dnnsweep::analysis {
namespace {

/// Calls `visit(workload, speedup)` for each workload that both platforms have timed.
void for_each_common(const Group& group, PlatformPair pair, const auto& visit) {
  const auto rows = group.newest.find(pair.platform);
  const auto baselines = group.newest.find(pair.baseline);
  if (rows == group.newest.end() || baselines == group.newest.end()) return;
  for (const auto& [workload, row] : rows->second) {
    const auto baseline = baselines->second.find(workload);
    if (baseline == baselines->second.end() || !is_timed(*row) || !is_timed(*baseline->second)) continue;
    visit(workload, Speedup{row, baseline->second, check_work(*baseline->second, *row)});
  }
}

PairSummary summarise_pair(const Study& study, PlatformPair pair) {
  PairSummary summary{pair};
  std::vector<double> ratios;
  for (const Group& group : study.groups) {
    for_each_common(group, pair, [&](std::size_t, const Speedup& speedup) {
      summary.mismatches += speedup.work.mismatch;
      if (speedup.work.mismatch) return;
      ratios.push_back(speedup.ratio());
      summary.faster += speedup.ratio() > 1;
      summary.unverified += speedup.work.unverified;
    });
  }
  summary.common = ratios.size();
  if (!ratios.empty()) summary.mean_speedup = geometric_mean(ratios);
  return summary;
}

}  // namespace

std::vector<PlatformPair> platform_pairs(const Study& study) {
  constexpr std::size_t fully_paired = 12;
  std::vector<PlatformPair> pairs;
  for (std::size_t later = 1; later < study.platforms.size(); ++later) {
    for (std::size_t earlier = 0; earlier < (later < fully_paired ? later : 1); ++earlier) {
      pairs.push_back({later, earlier});
      pairs.push_back({earlier, later});
    }
  }
  return pairs;
}

std::vector<Speedup> speedups(const Group& group, PlatformPair pair) {
  std::vector<Speedup> found;
  for_each_common(group, pair, [&](std::size_t, const Speedup& speedup) {
    if (!speedup.work.mismatch) found.push_back(speedup);
  });
  return found;
}

std::vector<std::size_t> workloads_with(bool WorkCheck::* outcome, const Group& group, PlatformPair pair) {
  std::vector<std::size_t> found;
  for_each_common(group, pair, [&](std::size_t workload, const Speedup& speedup) {
    if (speedup.work.*outcome) found.push_back(workload);
  });
  return found;
}

std::vector<PairSummary> summarise_pairs(const Study& study) {
  std::vector<PairSummary> summaries;
  for (const PlatformPair pair : platform_pairs(study)) {
    if (pair.platform < pair.baseline) continue;
    const PairSummary summary = summarise_pair(study, pair);
    summaries.push_back(summary.mean_speedup >= 1 ? summary
                                                  : summarise_pair(study, {pair.baseline, pair.platform}));
  }
  std::ranges::stable_sort(summaries, std::greater(), [&](const PairSummary& each) {
    const auto has_max_threads = [&](std::size_t platform) {
      return study.platforms[platform].has_max_threads;
    };
    return std::pair(has_max_threads(each.pair.platform) + has_max_threads(each.pair.baseline), each.common);
  });
  return summaries;
}

}  // namespace dnnsweep::analysis
