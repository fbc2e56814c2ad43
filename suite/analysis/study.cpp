#include "suite/analysis/study.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "models/family.hpp"

namespace dnnsweep::analysis {
namespace {

/// Gathers the groups in the order of the families, with the real-world models last.
class Grouping {
 public:
  void add(std::size_t platform, const Row& row) {
    const Family& family = family_of(row.spec);
    const Mode mode = row.spec.settings().mode;
    const std::int64_t rank = family.real_world ? std::ssize(families()) + 1 : row.spec[Key::model];
    const std::string_view name = family.real_world ? real_world_family : family.name;
    Group& group = groups_.try_emplace({rank, mode}, Group{name, mode}).first->second;

    Case workload = row.spec;
    workload.set(Key::precision, {});
    const auto [entry, is_new] = indices_.try_emplace(workload.id(), group.workloads.size());
    if (is_new) group.workloads.push_back(workload);
    group.history.push_back({platform, entry->second, &row});
  }

  std::vector<Group> finish() {
    std::vector<Group> groups;
    for (auto& [rank, group] : groups_) {
      std::ranges::stable_sort(group.history, {},
                               [](const Observation& seen) -> const std::string& { return seen.row->time; });
      for (const Observation& seen : group.history) group.newest[seen.platform][seen.workload] = seen.row;
      groups.push_back(std::move(group));
    }
    return groups;
  }

 private:
  std::map<std::pair<std::int64_t, Mode>, Group> groups_;
  std::unordered_map<std::string, std::size_t> indices_;
};

}  // namespace

std::string Group::title() const {
  constexpr auto activities = name_list("training", "inference", "decoding", "prefill");
  static_assert(activities.size() == names(Mode{}).size());
  return fmt::format("{} {}", family, activities.at(static_cast<std::size_t>(mode)));
}

Study arrange(std::span<const ResultFile> files, std::span<const Split> splits) {
  Study study{.platforms = find_variants(files, splits), .groups = {}};
  Grouping grouping;
  for (std::size_t platform = 0; platform < study.platforms.size(); ++platform) {
    for (const Row* row : study.platforms[platform].rows) grouping.add(platform, *row);
  }
  study.groups = grouping.finish();
  return study;
}

}  // namespace dnnsweep::analysis
