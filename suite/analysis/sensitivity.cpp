#include "suite/analysis/sensitivity.hpp"

#include "suite/analysis/speedup.hpp"
#include "suite/io/csv.hpp"

namespace dnnsweep::analysis {
namespace {

std::optional<Fit> fit_utilisation(const Newest& rows) {
  std::vector<Point> points;
  for (const auto& [workload, row] : rows) {
    if (is_timed(*row) && row->utilisation) points.push_back({&row->spec, *row->utilisation});
  }
  return fit_weights(points);
}

std::optional<Fit> fit_speedup(const Group& group, PlatformPair pair) {
  std::vector<Point> points;
  for (const Speedup& speedup : speedups(group, pair))
    points.push_back({&speedup.row->spec, speedup.ratio()});
  return fit_weights(points);
}

}  // namespace

std::vector<Sensitivity> sensitivities(const Study& study) {
  std::vector<Sensitivity> found;
  for (const Group& group : study.groups) {
    if (group.family == real_world_family || group.workloads.front().has(Key::digest)) continue;
    for (const auto& [platform, rows] : group.newest) {
      if (auto fit = fit_utilisation(rows))
        found.push_back({&group, platform, std::nullopt, std::move(*fit)});
    }
    for (const PlatformPair pair : platform_pairs(study)) {
      if (auto fit = fit_speedup(group, pair)) {
        found.push_back({&group, pair.platform, pair.baseline, std::move(*fit)});
      }
    }
  }
  return found;
}

std::string weights_csv(const Study& study, std::span<const Sensitivity> found) {
  std::string text =
      csv_line({"model", "mode", "target", "platform", "baseline", "term", "weight", "r_squared", "cases"});
  for (const auto& [group, platform, baseline, fit] : found) {
    for (const auto& [term, weight] : fit.weights) {
      text += csv_line({std::string(group->family), std::string(name_of(group->mode)),
                        baseline ? "speedup" : "utilisation", study.platforms[platform].name,
                        baseline ? study.platforms[*baseline].name : "", term, csv_real(weight),
                        csv_real(fit.r_squared), std::to_string(fit.cases)});
    }
  }
  return text;
}

}  // namespace dnnsweep::analysis
