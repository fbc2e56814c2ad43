#include "suite/results/merge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <unordered_map>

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
    auto [rows, torn] = bytes.empty() ? CompleteRows{} : parse_complete_rows(file, bytes);
    if (torn) warnings.push_back(file + " ends in the middle of a row, which is left out");
    if (rows.empty()) warnings.push_back(file + " has no rows");
    inputs.files.insert(inputs.files.end(), rows.size(), file);
    if (inputs.rows.empty()) inputs.rows.swap(rows);
    std::ranges::move(rows, std::back_inserter(inputs.rows));
  }
  return inputs;
}

/// Rows that did the same job have the same key. A worker that never started has no device, so its row
/// stands for the case on whichever device measured it later.
std::vector<std::string> keys_of(const std::vector<Row>& rows) {
  std::vector<std::string> keys;
  keys.reserve(rows.size());
  std::unordered_map<std::string, std::string_view> devices;
  for (const Row& row : rows) {
    keys.push_back(case_and_platform(row));
    if (!row.device.empty()) devices.emplace(keys.back(), row.device);
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::string_view device = rows[i].device.empty() ? devices[keys[i]] : rows[i].device;
    keys[i].append("\n").append(device);
  }
  return keys;
}

/// Greater if `a` is the row to keep. A row without a time is the older one.
std::partial_ordering compare_merit(const Row& a, const Row& b) {
  const auto rank = [](const Row& row) {
    return std::tuple(row.status == Status::ok, !is_failure(row.status), !row.time.empty());
  };
  if (rank(a) != rank(b) || a.time == b.time) return rank(a) <=> rank(b);
  return compare_timestamps(a.time, b.time);
}

/// The places in the inputs of the rows to keep.
std::vector<std::size_t> choose_rows(const Inputs& inputs, std::vector<std::string>& warnings) {
  const std::vector<std::string> keys = keys_of(inputs.rows);
  std::unordered_map<std::string_view, std::size_t> place_in_kept;
  std::vector<std::size_t> kept;
  std::vector<std::size_t> dropped;
  std::vector<std::string> unordered;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const auto [found, is_new] = place_in_kept.emplace(keys[i], kept.size());
    if (is_new) {
      kept.push_back(i);
    } else {
      std::size_t& best = kept[found->second];
      const std::partial_ordering order = compare_merit(inputs.rows[i], inputs.rows[best]);
      if (order == std::partial_ordering::unordered) {
        unordered.push_back(fmt::format("{} in {} and {} in {}", in_quotes(inputs.rows[best].time),
                                        inputs.files[best], in_quotes(inputs.rows[i].time), inputs.files[i]));
      }
      dropped.push_back(std::is_gt(order) ? std::exchange(best, i) : i);
    }
  }
  std::vector<std::string> doubled;
  doubled.reserve(dropped.size());
  for (const std::size_t loser : dropped) {
    const std::size_t winner = kept[place_in_kept.at(keys[loser])];
    doubled.push_back(fmt::format("{}: kept the {} row of {}, not the {} row of {}",
                                  case_and_platform(inputs.rows[winner]), name_of(inputs.rows[winner].status),
                                  inputs.files[winner], name_of(inputs.rows[loser].status),
                                  inputs.files[loser]));
  }
  if (!doubled.empty()) warnings.push_back(listing(counted(doubled.size(), "doubled case"), doubled));
  if (!unordered.empty()) {
    warnings.push_back(listing(
        "the first row is kept where it is unclear which time is later; write times as 2026-01-31T09:00:00Z",
        unordered));
  }
  return kept;
}

}  // namespace

Merged merge_results(const std::vector<std::string>& files, const std::vector<Case>& expected) {
  Merged merged;
  Inputs inputs = read_all(files, merged.warnings);
  const std::vector<std::size_t> kept = choose_rows(inputs, merged.warnings);
  merged.rows.reserve(kept.size());
  for (const std::size_t place : kept) merged.rows.push_back(std::move(inputs.rows[place]));
  find_mixtures(merged);
  find_gaps(merged, expected);
  return merged;
}

}  // namespace dnnsweep
