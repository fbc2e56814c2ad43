#include "suite/compare/history.hpp"

#include <algorithm>
#include <cmath>

#include "suite/results/statistics.hpp"

namespace dnnsweep {
namespace {

std::vector<Rows> passes_of(const Rows& history) {
  std::vector<Rows> runs;
  std::unordered_map<std::string_view, std::size_t> indices;
  for (const Row* row : history) {
    if (!has_speed(*row) || row->time.empty()) continue;
    const auto [found, is_new] =
        indices.try_emplace(row->run_id.empty() ? row->time : row->run_id.str(), runs.size());
    if (is_new) runs.emplace_back();
    runs[found->second].push_back(row);
  }
  if (runs.size() < 2) return {};
  std::vector<Rows> passes;
  std::unordered_map<std::string_view, std::size_t> places;  // of the cases in the last pass
  for (const Rows& run : runs) {
    if (passes.empty() ||
        std::ranges::any_of(run, [&](const Row* row) { return places.contains(row->id); })) {
      passes.emplace_back();
      places.clear();
    }
    for (const Row* row : run) {
      const auto [place, is_new] = places.try_emplace(row->id, passes.back().size());
      (is_new ? passes.back().emplace_back() : passes.back()[place->second]) = row;
    }
  }
  return passes;
}

/// A case that first appears in a later pass counts from the next pass on.
std::vector<TrendPoint> points_of(std::vector<Rows> passes) {
  std::vector<TrendPoint> points;
  std::unordered_multimap<std::string_view, const Row*> firsts;  // of each case, on each machine
  for (Rows& pass : passes) {
    std::vector<Pair> pairs;
    for (const Row* row : pass) {
      const auto [begin, end] = firsts.equal_range(row->id);
      const auto first = std::find_if(
          begin, end, [&](const auto& each) { return machine_of(*each.second) == machine_of(*row); });
      if (first == end) {
        firsts.emplace(row->id, row);
      } else {
        pairs.push_back({.baseline = {first->second}, .candidate = {row}});
      }
    }
    if (points.empty()) {
      points.push_back({pass, pass.size()});
      continue;
    }
    const Comparison change = compare(std::move(pairs));
    if (!change.mean) continue;
    std::vector<double> speedups;
    for (const Finding& each : change.findings) {
      if (each.is_timed()) speedups.push_back(*each.speedup);
    }
    points.push_back({std::move(pass), change.matched, change.mean->ratio, quantile(speedups, 0.1),
                      quantile(speedups, 0.9)});
  }
  return points;
}

}  // namespace

Comparison compare_runs(const Rows& earlier, const Rows& later) {
  std::vector<Pair> pairs = join({{"", earlier}}, {{"", later}}, {"device_id"});
  std::erase_if(pairs, [](const Pair& pair) {
    return pair.baseline.empty() || pair.candidate.empty() ||
           machine_of(*pair.baseline.back()) != machine_of(*pair.candidate.back());
  });
  return compare(std::move(pairs));
}

std::vector<Trend> trends(const Study& study) {
  std::vector<Trend> found;
  for (std::size_t history = 0; history < study.histories.size(); ++history) {
    const auto add = [&](const Group* group, std::vector<Rows> passes) {
      std::vector<TrendPoint> points = points_of(std::move(passes));
      if (points.size() < 2) return false;
      found.push_back({history, group, std::move(points)});
      return true;
    };
    const Rows& rows = study.histories[history].rows;
    if (!add(nullptr, passes_of(rows))) continue;
    std::map<std::size_t, Rows> by_group;
    for (const Row* row : rows) by_group[study.places.at(row).group].push_back(row);
    for (const auto& [group, own] : by_group) {
      if (by_group.size() > 1) {
        add(&study.groups[group], passes_of(own));
      } else {
        found.push_back({history, &study.groups[group], found.back().points});
      }
    }
  }
  return found;
}

std::optional<Setback> worst_run(const Trend& trend) {
  std::optional<Setback> found;
  const TrendPoint* best = &trend.points.front();
  for (const TrendPoint& point : trend.points) {
    if (point.speed >= best->speed) best = &point;
    const double depth = point.speed / best->speed;
    if (depth < (found ? found->depth : 1)) found = {nullptr, &point, &point, depth};
  }
  if (!found) return found;
  const double halfway = found->worst->speed / std::sqrt(found->depth);
  while (std::prev(found->onset)->speed < halfway && std::prev(found->onset) != &trend.points.front())
    --found->onset;
  found->before = std::prev(found->onset);
  return found;
}

}  // namespace dnnsweep
