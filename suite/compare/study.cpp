#include "suite/compare/study.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "models/family.hpp"
#include "suite/results/platform_key.hpp"

namespace dnnsweep {
namespace {

std::pair<std::int64_t, Mode> rank_of_group(const Case& spec) {
  return {family_of(spec).real_world ? std::ssize(families()) + 1 : spec[Key::model], spec.settings().mode};
}

void place_rows(Study& study) {
  std::map<std::pair<std::int64_t, Mode>, Rows> by_group;
  for (const Source& file : study.files) {
    for (const Row* row : file.rows) by_group[rank_of_group(row->spec)].push_back(row);
  }
  const auto workload = [](const Case* spec) { return spec->with(Key::precision, {}); };
  const auto hash = [&](const Case* spec) { return workload(spec).hash(); };
  const auto same = [&](const Case* a, const Case* b) { return *a == *b || workload(a) == workload(b); };
  for (const auto& [rank, rows] : by_group) {
    const Family& family = family_of(rows.front()->spec);
    Group& group =
        study.groups.emplace_back(family.real_world ? real_world_family : family.name, rank.second);
    std::unordered_map<const Case*, std::size_t, decltype(hash), decltype(same)> indices(rows.size(), hash,
                                                                                         same);
    for (const Row* row : rows) {
      const auto [found, is_new] = indices.try_emplace(&row->spec, indices.size());
      if (is_new) group.workloads.push_back(&row->spec);
      if (const Case*& first = group.workloads[found->second]; first->name.empty() && !row->spec.name.empty())
        first = &row->spec;
      study.places[row] = {study.groups.size() - 1, found->second};
    }
  }
}

void take_snapshot(Study& study, std::size_t platform) {
  Snapshot& snapshot = study.snapshots.emplace_back();
  std::map<Study::Place, const Row*> newest;
  std::set<std::pair<Study::Place, std::string_view>> runs;
  for (const Row* row : study.platforms[platform].rows | std::views::reverse) {
    const Study::Place place = study.places.at(row);
    const Row* last = newest.try_emplace(place, row).first->second;
    if (row->run_id != last->run_id && platform_of(*row) == platform_of(*last) &&
        runs.emplace(place, row->run_id.str()).second)
      snapshot.earlier.push_back(row);
  }
  std::ranges::reverse(snapshot.earlier);
  for (const auto& [place, row] : newest) {
    snapshot.rows.push_back(row);
    study.groups[place.group].newest[platform].push_back(row);
    if (!(row->peak_gflops_per_s > 0)) continue;
    const Row*& highest = snapshot.ceilings[row->spec.settings().rank_count()];
    if (!highest || row->peak_gflops_per_s > highest->peak_gflops_per_s) highest = row;
  }
}

}  // namespace

std::optional<double> Snapshot::utilisation(const Row& row) const {
  const auto found = ceilings.find(row.spec.settings().rank_count());
  if (found == ceilings.end() || !has_speed(row) || !row.gflops_per_s) return std::nullopt;
  return *row.gflops_per_s / *found->second->peak_gflops_per_s;
}

bool Snapshot::is_memory_bound(const Row& row) const {
  if (!utilisation(row) || !row.intensity) return false;
  const Row& roof = *ceilings.at(row.spec.settings().rank_count());
  return roof.bandwidth_gb_per_s > 0 && *row.intensity * *roof.bandwidth_gb_per_s < roof.peak_gflops_per_s;
}

std::vector<double> Snapshot::utilisations() const {
  std::vector<double> shares;
  for (const Row* row : rows) {
    if (const auto share = utilisation(*row)) shares.push_back(*share);
  }
  std::ranges::sort(shares);
  return shares;
}

std::string Group::title() const {
  constexpr auto activities = name_list("training", "inference", "decoding", "prefill");
  static_assert(activities.size() == names(Mode{}).size());
  return fmt::format("{} {}", family, activities.at(static_cast<std::size_t>(mode)));
}

Study::Study(Side sources, std::span<const Split> splits)
    : Variants(find_variants(sources, splits)), files(std::move(sources)) {
  place_rows(*this);
  for (std::size_t platform = 0; platform < platforms.size(); ++platform) take_snapshot(*this, platform);
}

}  // namespace dnnsweep
