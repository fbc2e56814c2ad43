#include "suite/results/merge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "suite/io/text_file.hpp"
#include "suite/io/timestamp.hpp"
#include "suite/io/words.hpp"
#include "suite/results/columns.hpp"
#include "suite/results/merge_checks.hpp"

namespace dnnsweep {
namespace {

struct Inputs {
  std::vector<Row> rows;
  std::vector<std::string_view> files;  // of each row
};

Inputs read_all(const std::vector<std::string>& files, std::vector<std::string>& warnings) {
  Inputs inputs;
  for (const std::string& file : files) {
    const std::string bytes = read_bytes(file);
    auto [rows, truncated] = bytes.empty() ? CompleteRows{} : parse_complete_rows(file, bytes);
    if (truncated) warnings.push_back(file + " ends in the middle of a row, which is left out");
    if (rows.empty()) warnings.push_back(file + " has no rows");
    inputs.files.insert(inputs.files.end(), rows.size(), file);
    if (inputs.rows.empty()) inputs.rows.swap(rows);
    std::ranges::move(rows, std::back_inserter(inputs.rows));
  }
  return inputs;
}

struct RowKey {
  std::string request;
  PlatformKey platform;
  std::string member = {};  // of a fleet

  auto operator<=>(const RowKey&) const = default;
};

/// Duplicate rows have the same key. A row whose worker never started has no device, so it gets the device of
/// the first other row of its case, backend and thread count.
std::vector<RowKey> keys_of(const std::vector<Row>& rows, Keep keep) {
  const auto key_on = [&](const Row& row, PlatformKey platform) {
    return RowKey{row.request_id(), std::move(platform), keep == Keep::each_host ? fleet_member(row) : ""};
  };
  std::map<RowKey, std::string_view> devices;
  for (const Row& row : rows) {
    if (!row.device.empty()) devices.emplace(key_on(row, platform_without_device(row)), row.device);
  }
  std::vector<RowKey> keys;
  keys.reserve(rows.size());
  for (const Row& row : rows) {
    RowKey& key = keys.emplace_back(key_on(row, platform_of(row)));
    if (row.device.empty()) key.platform.device = devices[key];
  }
  return keys;
}

/// Greater if `a` is the row to keep. A row without a time is the older one.
std::partial_ordering compare_preference(const Row& a, const Row& b) {
  const auto rank = [](const Row& row) {
    return std::tuple(row.status == Status::ok, !is_failure(row.status), !row.time.empty());
  };
  if (rank(a) != rank(b) || a.time == b.time) return rank(a) <=> rank(b);
  return compare_timestamps(a.time, b.time);
}

/// The indices in the inputs of the rows to keep.
std::vector<std::size_t> choose_rows(const Inputs& inputs, Keep keep, std::vector<std::string>& warnings) {
  const std::vector<RowKey> keys = keys_of(inputs.rows, keep);
  std::map<RowKey, std::size_t> index_in_kept;
  std::vector<std::size_t> kept;
  std::vector<std::size_t> dropped;
  std::vector<std::string> unordered;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const auto [found, is_new] = index_in_kept.emplace(keys[i], kept.size());
    if (is_new) {
      kept.push_back(i);
    } else {
      std::size_t& best = kept[found->second];
      const std::partial_ordering order = compare_preference(inputs.rows[i], inputs.rows[best]);
      if (order == std::partial_ordering::unordered) {
        unordered.push_back(fmt::format("{} in {} and {} in {}", in_quotes(inputs.rows[best].time),
                                        inputs.files[best], in_quotes(inputs.rows[i].time), inputs.files[i]));
      }
      dropped.push_back(std::is_gt(order) ? std::exchange(best, i) : i);
    }
  }
  std::vector<std::string> duplicates;
  duplicates.reserve(dropped.size());
  bool of_other_hosts = false;
  for (const std::size_t discarded : dropped) {
    const std::size_t chosen = kept[index_in_kept.at(keys[discarded])];
    of_other_hosts |= fleet_member(inputs.rows[chosen]) != fleet_member(inputs.rows[discarded]);
    duplicates.push_back(fmt::format("{} on {}: kept the {} row of {}, not the {} row of {}",
                                     inputs.rows[chosen].id, platform_of(inputs.rows[chosen]).name(),
                                     name_of(inputs.rows[chosen].status), inputs.files[chosen],
                                     name_of(inputs.rows[discarded].status), inputs.files[discarded]));
  }
  if (!duplicates.empty())
    warnings.push_back(listing(counted(duplicates.size(), "duplicate case"), duplicates));
  if (of_other_hosts)
    warnings.emplace_back("some duplicates are from other hosts or cards; --fleet keeps those");
  if (!unordered.empty()) {
    warnings.push_back(listing(
        "the first row is kept where it is unclear which time is later; write times as 2026-01-31T09:00:00Z",
        unordered));
  }
  return kept;
}

}  // namespace

Merged merge_results(const std::vector<std::string>& files, const std::vector<Case>& expected, Keep keep) {
  Merged merged;
  Inputs inputs = read_all(files, merged.warnings);
  const std::vector<std::size_t> kept = choose_rows(inputs, keep, merged.warnings);
  merged.rows.reserve(kept.size());
  for (const std::size_t index : kept) merged.rows.push_back(std::move(inputs.rows[index]));
  warn_of_mixed_rows(merged);
  find_gaps(merged, expected);
  return merged;
}

}  // namespace dnnsweep
