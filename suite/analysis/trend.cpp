#include "suite/analysis/trend.hpp"

#include "suite/results/same_work.hpp"
#include "suite/results/statistics.hpp"

namespace dnnsweep::analysis {
namespace {

struct Pass {
  const Row* first = nullptr;
  Newest rows = {};
};

/// The timed rows of each trend group's runs, in the order in which the runs began.
std::map<std::size_t, std::vector<Pass>> runs_by_trend_group(const Study& study, const Group& group) {
  std::map<std::size_t, std::vector<Pass>> runs;
  std::map<std::pair<std::size_t, std::string_view>, std::size_t> indices;
  for (const auto& [platform, workload, row] : group.history) {
    if (!is_timed(*row) || row->time.empty()) continue;
    const std::size_t trend_group = study.platforms[platform].trend_group;
    std::vector<Pass>& own = runs[trend_group];
    const std::string_view run = row->run_id.empty() ? row->time : row->run_id;
    const auto [entry, is_new] = indices.try_emplace({trend_group, run}, own.size());
    if (is_new) own.push_back({row});
    own[entry->second].rows[workload] = row;
  }
  return runs;
}

std::vector<Pass> join_shards(const std::vector<Pass>& runs) {
  std::vector<Pass> passes;
  for (const Pass& run : runs) {
    const auto repeats = [&](const auto& entry) { return passes.back().rows.contains(entry.first); };
    if (passes.empty() || std::ranges::any_of(run.rows, repeats)) passes.push_back({run.first});
    passes.back().rows.insert(run.rows.begin(), run.rows.end());
  }
  return passes;
}

/// A case that first appears in a later pass has no baseline there, so it counts from the next pass on.
/// A row that is a mismatch with its case's first row is left out.
std::vector<TrendPoint> summarise(const std::vector<Pass>& passes) {
  Newest first_rows = passes.front().rows;
  std::vector<TrendPoint> points;
  for (const Pass& pass : passes) {
    std::vector<double> speeds;
    for (const auto& [workload, row] : pass.rows) {
      const auto [first, is_new] = first_rows.try_emplace(workload, row);
      if (is_new || check_work(*first->second, *row).mismatch) continue;
      speeds.push_back(*first->second->step_ms / *row->step_ms);
    }
    if (speeds.empty()) continue;
    points.push_back(
        {pass.first, speeds.size(), geometric_mean(speeds), quantile(speeds, 0.1), quantile(speeds, 0.9)});
  }
  return points;
}

}  // namespace

std::vector<Trend> trends(const Study& study, const Group& group) {
  std::vector<Trend> found;
  for (const auto& [trend_group, runs] : runs_by_trend_group(study, group)) {
    std::vector<TrendPoint> points = summarise(join_shards(runs));
    if (points.size() > 1) found.push_back({trend_group, std::move(points)});
  }
  return found;
}

}  // namespace dnnsweep::analysis
