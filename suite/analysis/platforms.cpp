#include "suite/analysis/platforms.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <unordered_set>

#include "suite/io/words.hpp"

namespace dnnsweep::analysis {
namespace {

/// In the order in which they join a name. The last five are those of Split.
enum Facet {
  backend,
  precision,
  device,
  threads,
  library,
  driver,
  isa,
  environment,
  source,
  host,
  tags,
  suite_version,
  run_id,
  file,
  facet_count
};

using Facets = std::array<std::string, facet_count>;

Facets facets_of(const Row& row, const ResultFile& from, std::span<const Split> splits) {
  Facets facets{row.backend, std::string(name_of(row.spec.settings().precision)),
                row.device,  row.threads ? counted(*row.threads, "thread") : "",
                row.library, row.driver,
                row.isa,     row.environment,
                row.source};
  const std::array optional{&row.host, &row.tags, &row.suite_version, &row.run_id, &from.name};
  for (const Split split : splits) {
    const auto place = static_cast<std::size_t>(split);
    facets.at(host + place) = *optional.at(place);
  }
  return facets;
}

bool share_a_result(const ResultFile& first, const ResultFile& second) {
  std::map<Facets, std::unordered_set<std::string_view>> cases;
  for (const Row& row : first.rows) cases[facets_of(row, first, {})].insert(row.id);
  return std::ranges::any_of(
      second.rows, [&](const Row& row) { return cases[facets_of(row, second, {})].contains(row.id); });
}

/// For each platform, the first that is the same but for the given facets.
std::vector<std::size_t> first_alike(std::vector<Facets> all, std::initializer_list<Facet> ignored) {
  std::map<Facets, std::size_t> firsts;
  std::vector<std::size_t> alike;
  for (Facets& facets : all) {
    for (const Facet facet : ignored) facets.at(facet).clear();
    alike.push_back(firsts.try_emplace(facets, alike.size()).first->second);
  }
  return alike;
}

/// The backend and the precision, then each facet in which platforms of the same name so far differ.
std::vector<std::string> short_names(const std::vector<Facets>& all) {
  std::vector<std::string> chosen;
  chosen.reserve(all.size());
  for (const Facets& facets : all) chosen.push_back(facets[backend] + " " + facets[precision]);
  for (std::size_t facet = device; facet < facet_count; ++facet) {
    std::map<std::string, std::set<std::string>> values;
    for (std::size_t i = 0; i < all.size(); ++i) values[chosen[i]].insert(all[i][facet]);
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (values[chosen[i]].size() > 1 && !all[i][facet].empty()) chosen[i] += ", " + all[i][facet];
    }
  }
  std::map<std::string, int> uses;
  for (std::string& name : chosen) {
    if (const int use = ++uses[name]; use > 1) name += " (" + std::to_string(use) + ")";
  }
  return chosen;
}

}  // namespace

std::vector<Platform> find_platforms(std::span<const ResultFile> files, std::span<const Split> splits) {
  static constexpr std::array by_file{Split::file};
  if (splits.empty() && files.size() == 2 && share_a_result(files[0], files[1])) splits = by_file;

  std::vector<Platform> platforms;
  std::vector<Facets> all;
  std::map<Facets, std::size_t> places;
  for (const ResultFile& from : files) {
    for (const Row& row : from.rows) {
      const auto [place, is_new] = places.try_emplace(facets_of(row, from, splits), platforms.size());
      if (is_new) {
        platforms.emplace_back();
        all.push_back(place->first);
      }
      platforms[place->second].rows.push_back(&row);
    }
  }

  const auto chosen = short_names(all);
  const auto machines = first_alike(all, {threads});
  const auto lineages = first_alike(all, {library, driver, suite_version, run_id, file});
  for (std::size_t i = 0; i < platforms.size(); ++i) {
    platforms[i].name = chosen[i];
    platforms[i].machine = machines[i];
    platforms[i].lineage = lineages[i];
    for (std::size_t other = 0; other < platforms.size(); ++other) {
      const bool more = platforms[other].rows.front()->threads > platforms[i].rows.front()->threads;
      if (more && machines[other] == machines[i]) platforms[i].most_threads = false;
    }
  }
  return platforms;
}

}  // namespace dnnsweep::analysis
