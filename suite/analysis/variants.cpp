#include "suite/analysis/variants.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <unordered_set>

#include "suite/io/words.hpp"
#include "suite/results/platform_key.hpp"

namespace dnnsweep::analysis {
namespace {

struct VariantKey {
  PlatformKey platform;
  Precision precision;
  std::string library, driver, isa, environment, source;
  std::string processor = {};                                  // empty unless the rows have several
  std::array<std::string, names(Split{}).size()> splits = {};  // empty unless requested

  std::string& operator[](Split split) { return splits.at(static_cast<std::size_t>(split)); }

  /// What may follow the backend and the precision in a name, in order.
  std::vector<std::string> qualifiers() const {
    const std::string threads = platform.threads ? counted(*platform.threads, "thread") : "";
    std::vector<std::string> all{platform.device, processor, platform.card, threads, library,
                                 driver,          isa,       environment,   source};
    all.insert(all.end(), splits.begin(), splits.end());
    return all;
  }

  auto operator<=>(const VariantKey&) const = default;
};

VariantKey variant_of(const Row& row, const ResultFile& file, std::span<const Split> splits) {
  VariantKey key{
      platform_of(row), row.spec.settings().precision, row.library, row.driver, row.isa, row.environment,
      row.source};
  const std::array by_split{&row.host, &row.tags, &row.suite_version, &row.run_id, &file.name};
  for (const Split split : splits) key[split] = *by_split.at(static_cast<std::size_t>(split));
  return key;
}

std::string generation_of(const Row& row) {
  return row.threads && !row.cpu_family.empty() ? "family " + row.cpu_family + " model " + row.cpu_model : "";
}

bool share_a_result(const ResultFile& first, const ResultFile& second) {
  std::map<VariantKey, std::unordered_set<std::string_view>> cases;
  for (const Row& row : first.rows) cases[variant_of(row, first, {})].insert(row.id);
  return std::ranges::any_of(
      second.rows, [&](const Row& row) { return cases[variant_of(row, second, {})].contains(row.id); });
}

/// Whether several hosts measured one case, as in a merged fleet. The shards of a sweep are no fleet.
bool holds_a_fleet(const ResultFile& file) {
  std::map<std::pair<std::string_view, PlatformKey>, std::string_view> first_hosts;  // by case and platform
  return std::ranges::any_of(file.rows, [&](const Row& row) {
    return row.shard.empty() &&
           first_hosts.try_emplace({row.id, PlatformKey{row.backend, row.threads, row.device}}, row.host)
                   .first->second != row.host;
  });
}

std::vector<Split> default_splits(std::span<const ResultFile> files) {
  std::vector<Split> splits;
  if (std::ranges::any_of(files, holds_a_fleet)) splits.push_back(Split::host);
  if (files.size() == 2 && share_a_result(files[0], files[1])) splits.push_back(Split::file);
  return splits;
}

/// For each key, the index of the first key that is equal to it after `clear_fields` is applied to both.
std::vector<std::size_t> group_indices(std::vector<VariantKey> keys, void (*clear_fields)(VariantKey&)) {
  std::map<VariantKey, std::size_t> firsts;
  std::vector<std::size_t> groups;
  for (VariantKey& key : keys) {
    clear_fields(key);
    groups.push_back(firsts.try_emplace(key, groups.size()).first->second);
  }
  return groups;
}

void clear_threads(VariantKey& key) { key.platform.threads.reset(); }

void clear_versions(VariantKey& key) {
  key.library = key.driver = "";
  for (const Split split : {Split::suite_version, Split::run_id, Split::file}) key[split].clear();
}

/// The backend and the precision, then each qualifier in which variants with the same name so far differ.
std::vector<std::string> short_names(const std::vector<VariantKey>& keys) {
  std::vector<std::string> chosen;
  std::vector<std::vector<std::string>> qualifiers;
  for (const VariantKey& key : keys) {
    chosen.push_back(key.platform.backend + " " + std::string(name_of(key.precision)));
    qualifiers.push_back(key.qualifiers());
  }
  for (std::size_t field = 0; !keys.empty() && field < qualifiers.front().size(); ++field) {
    std::map<std::string, std::set<std::string>> values;
    for (std::size_t i = 0; i < keys.size(); ++i) values[chosen[i]].insert(qualifiers[i][field]);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (values[chosen[i]].size() > 1 && !qualifiers[i][field].empty())
        chosen[i] += ", " + qualifiers[i][field];
    }
  }
  std::map<std::string, int> uses;
  for (std::string& name : chosen) {
    if (const int use = ++uses[name]; use > 1) name += " (" + std::to_string(use) + ")";
  }
  return chosen;
}

}  // namespace

std::vector<PlatformVariant> find_variants(std::span<const ResultFile> files, std::span<const Split> splits) {
  const std::vector<Split> by_default = splits.empty() ? default_splits(files) : std::vector<Split>();
  if (splits.empty()) splits = by_default;

  // Several generations of a processor have the same name. Older rows do not tell them apart.
  std::set<std::string> processors{""};
  for (const ResultFile& file : files) {
    for (const Row& row : file.rows) processors.insert(generation_of(row));
  }

  std::vector<PlatformVariant> variants;
  std::vector<VariantKey> keys;
  std::map<VariantKey, std::size_t> indices;
  for (const ResultFile& file : files) {
    for (const Row& row : file.rows) {
      VariantKey key = variant_of(row, file, splits);
      if (processors.size() > 2) key.processor = generation_of(row);
      const auto [entry, is_new] = indices.try_emplace(std::move(key), variants.size());
      if (is_new) {
        variants.emplace_back();
        keys.push_back(entry->first);
      }
      variants[entry->second].rows.push_back(&row);
    }
  }

  const auto chosen = short_names(keys);
  const auto thread_groups = group_indices(keys, clear_threads);
  const auto trend_groups = group_indices(keys, clear_versions);
  for (std::size_t i = 0; i < variants.size(); ++i) {
    variants[i].name = chosen[i];
    variants[i].thread_group = thread_groups[i];
    variants[i].trend_group = trend_groups[i];
    for (std::size_t other = 0; other < variants.size(); ++other) {
      if (thread_groups[other] == thread_groups[i] && keys[other].platform.threads > keys[i].platform.threads)
        variants[i].has_max_threads = false;
    }
  }
  return variants;
}

}  // namespace dnnsweep::analysis
