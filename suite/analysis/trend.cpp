#include "suite/analysis/trend.hpp"

#include "suite/results/same_work.hpp"
#include "suite/results/statistics.hpp"

namespace dnnsweep::analysis {
namespace {

struct Pass {
  const Row* first = nullptr;
  Newest rows = {};
};

/// The timed rows of each lineage's runs, in the order in which the runs began.
std::map<std::size_t, std::vector<Pass>> runs_by_lineage(const Study& study, const Group& group) {
  std::map<std::size_t, std::vector<Pass>> runs;
  std::map<std::pair<std::size_t, std::string_view>, std::size_t> places;
  for (const auto& [platform, workload, row] : group.history) {
    if (!is_timed(*row) || row->time.empty()) continue;
    const std::size_t lineage = study.platforms[platform].lineage;
    std::vector<Pass>& own = runs[lineage];
    const std::string_view run = row->run_id.empty() ? row->time : row->run_id;
    const auto [place, is_new] = places.try_emplace({lineage, run}, own.size());
    if (is_new) own.push_back({row});
    own[place->second].rows[workload] = row;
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

/// A case that is new on a later night has nothing to be compared with, and counts from the night after.
/// A case that computed something else than on its first night is left out.
std::vector<Night> summarise(const std::vector<Pass>& passes) {
  Newest firsts = passes.front().rows;
  std::vector<Night> nights;
  for (const Pass& pass : passes) {
    std::vector<double> speeds;
    for (const auto& [workload, row] : pass.rows) {
      const auto [first, is_new] = firsts.try_emplace(workload, row);
      if (is_new || check_work(*first->second, *row).mismatch) continue;
      speeds.push_back(*first->second->step_ms / *row->step_ms);
    }
    if (speeds.empty()) continue;
    nights.push_back(
        {pass.first, speeds.size(), geometric_mean(speeds), quantile(speeds, 0.1), quantile(speeds, 0.9)});
  }
  return nights;
}

}  // namespace

std::vector<Trend> trends(const Study& study, const Group& group) {
  std::vector<Trend> found;
  for (const auto& [lineage, runs] : runs_by_lineage(study, group)) {
    std::vector<Night> nights = summarise(join_shards(runs));
    if (nights.size() > 1) found.push_back({lineage, std::move(nights)});
  }
  return found;
}

}  // namespace dnnsweep::analysis
