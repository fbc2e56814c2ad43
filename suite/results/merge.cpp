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
  PlatformKey platform;  // without the card, which is part of the machine
  std::string machine;

  auto operator<=>(const RowKey&) const = default;
};

RowKey key_of(const Row& row) {
  return {row.request_id(), {row.backend, row.threads, row.device}, machine_of(row)};
}

/// Duplicate rows have the same key. Two kinds of row take the key of the row that replaces them: one whose
/// worker never started, and so named no device; and a shard's failure, as a shard may be run again anywhere.
std::vector<RowKey> keys_of(const std::vector<Row>& rows, RetriedElsewhere retried) {
  const auto on_host = [](const Row& row, const std::string& host) {
    return RowKey{row.request_id(), platform_without_device(row), host};
  };
  std::map<RowKey, const Row*> with_device, without_failure;
  for (const Row& row : rows) {
    if (!row.device.empty()) with_device.emplace(on_host(row, row.host), &row);
    if (!is_failure(row.status)) without_failure.emplace(on_host(row, ""), &row);
  }
  std::vector<RowKey> keys;
  keys.reserve(rows.size());
  for (const Row& row : rows) {
    const Row* like = row.device.empty() ? with_device[on_host(row, row.host)] : nullptr;
    if (retried == RetriedElsewhere::drop && is_failure(row.status) && !row.shard.empty() &&
        !row.one_of_several_cards) {
      if (const Row* retry = without_failure[on_host(row, "")]) like = retry;
    }
    keys.push_back(key_of(like ? *like : row));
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
std::vector<std::size_t> choose_rows(const Inputs& inputs, RetriedElsewhere retried,
                                     std::vector<std::string>& warnings) {
  const std::vector<RowKey> keys = keys_of(inputs.rows, retried);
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
  const auto describe = [&](std::size_t index) {
    const Row& row = inputs.rows[index];
    const std::string machine = machine_of(row);
    return fmt::format("the {} row of {}{}", name_of(row.status), inputs.files[index],
                       machine.empty() ? "" : " (" + machine + ")");
  };
  for (const std::size_t discarded : dropped) {
    const std::size_t chosen = kept[index_in_kept.at(keys[discarded])];
    duplicates.push_back(fmt::format("{} on {}: kept {}, not {}", inputs.rows[chosen].id,
                                     platform_of(inputs.rows[chosen]).name(), describe(chosen),
                                     describe(discarded)));
  }
  if (!duplicates.empty())
    warnings.push_back(listing(counted(duplicates.size(), "duplicate case"), duplicates, duplicates.size()));
  if (!unordered.empty()) {
    warnings.push_back(listing(
        "the first row is kept where it is unclear which time is later; write times as 2026-01-31T09:00:00Z",
        unordered));
  }
  return kept;
}

}  // namespace

Merged merge_results(const std::vector<std::string>& files, const std::vector<Case>& expected,
                     RetriedElsewhere retried) {
  Merged merged;
  Inputs inputs = read_all(files, merged.warnings);
  const std::vector<std::size_t> kept = choose_rows(inputs, retried, merged.warnings);
  merged.rows.reserve(kept.size());
  for (const std::size_t index : kept) merged.rows.push_back(std::move(inputs.rows[index]));
  warn_of_mixed_rows(merged);
  find_gaps(merged, expected);
  return merged;
}

}  // namespace dnnsweep
