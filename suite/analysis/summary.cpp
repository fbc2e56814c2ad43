#include "suite/analysis/summary.hpp"

namespace dnnsweep::analysis {
namespace {

void count(PlatformSummary& summary, const Row& row) {
  const auto rank = [](const Row& each) {
    return std::pair(each.peak_gflops_per_s.has_value(), std::string_view(each.time));
  };
  if (!summary.latest || rank(row) >= rank(*summary.latest)) summary.latest = &row;
  if (!is_timed(row)) {
    summary.untimed.push_back(&row);
    return;
  }
  ++summary.timed;
  if (!row.message.empty()) summary.with_message.push_back(&row);
  if (!row.utilisation) return;
  summary.utilisations.push_back(*row.utilisation);
  if (row.bound == "memory") ++summary.memory_bound;
  if (!summary.best_utilised || row.utilisation > summary.best_utilised->utilisation)
    summary.best_utilised = &row;
}

}  // namespace

PlatformSummary summarise_platform(const Study& study, std::size_t platform) {
  PlatformSummary summary;
  for (const Group& group : study.groups) {
    if (const auto found = group.newest.find(platform); found != group.newest.end()) {
      for (const auto& [workload, row] : found->second) count(summary, *row);
    }
  }
  summary.superseded = study.platforms[platform].rows.size() - summary.timed - summary.untimed.size();
  return summary;
}

}  // namespace dnnsweep::analysis
