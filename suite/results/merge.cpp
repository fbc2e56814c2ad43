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

struct Input {
  const Row* row;
  const std::string* file;
};

std::vector<Input> read_all(const std::vector<std::string>& files, Merged& merged) {
  std::vector<Input> inputs;
  for (const std::string& file : files) {
    std::string bytes = read_bytes(file);
    auto [rows, truncated] = bytes.empty() ? CompleteRows{} : parse_complete_rows(file, std::move(bytes));
    if (truncated) merged.warnings.push_back(file + " ends in the middle of a row, which is left out");
    if (rows.empty()) merged.warnings.push_back(file + " has no rows");
    merged.inputs.push_back(std::make_unique<std::vector<Row>>(std::move(rows)));
    for (const Row& row : *merged.inputs.back()) inputs.push_back({&row, &file});
  }
  return inputs;
}

/// For each input, the row whose key it takes. That is itself, except for two kinds of row that another may
/// replace: a shard's failure, as a shard may be run again anywhere; and a row whose worker never started,
/// and so named no device or card.
std::vector<const Row*> replacements(const std::vector<Input>& inputs, RetriedElsewhere retried) {
  const auto may_move = [&](const Row& row) {
    return retried == RetriedElsewhere::drop && is_failure(row.status) && !row.shard.empty() &&
           !row.one_of_several_cards;
  };
  std::unordered_map<std::string, const Row*> wanted;  // by attempt_of()
  for (const auto& [row, file] : inputs) {
    if (may_move(*row)) wanted[attempt_of(*row, any_machine)];
    if (row->device.empty()) wanted[attempt_of(*row, machine_of(*row))];
  }
  const auto offer = [&](const Row* row, std::string_view machine) {
    const auto found = wanted.empty() ? wanted.end() : wanted.find(attempt_of(*row, machine));
    if (found != wanted.end() && !found->second) found->second = row;
  };
  for (const auto& [row, file] : inputs) {
    if (!is_failure(row->status)) offer(row, any_machine);
    if (row->device.empty()) continue;
    offer(row, machine_of(*row));
    offer(row, row->host);
  }
  std::vector<const Row*> rows;
  rows.reserve(inputs.size());
  for (const auto& [row, file] : inputs) {
    const Row* other = may_move(*row) ? wanted[attempt_of(*row, any_machine)] : nullptr;
    if (!other && row->device.empty()) other = wanted[attempt_of(*row, machine_of(*row))];
    rows.push_back(other ? other : row);
  }
  return rows;
}

/// Greater if `a` is the row to keep. A row without a time is the older one.
std::partial_ordering compare_preference(const Row& a, const Row& b) {
  const auto rank = [](const Row& row) {
    return std::tuple(row.status == Status::ok, !is_failure(row.status), !row.time.empty());
  };
  if (rank(a) != rank(b) || a.time == b.time) return rank(a) <=> rank(b);
  return compare_timestamps(a.time, b.time);
}

std::string describe(const Input& input) {
  const std::string machine = machine_of(*input.row);
  return fmt::format("the {} row of {}{}", name_of(input.row->status), *input.file,
                     machine.empty() ? "" : " (" + machine + ")");
}

void choose_rows(const std::vector<Input>& inputs, RetriedElsewhere retried, Merged& merged) {
  const std::vector<const Row*> keyed = replacements(inputs, retried);
  // The keys are made when they are needed, as storing them would take a tenth of the rows' memory.
  const auto key = [](const Row* row) { return attempt_of(*row, machine_of(*row)) + row->device; };
  const auto hash = [&](const Row* row) { return std::hash<std::string>()(key(row)); };
  const auto same = [&](const Row* a, const Row* b) { return key(a) == key(b); };
  std::unordered_map<const Row*, std::size_t, decltype(hash), decltype(same)> places(inputs.size(), hash,
                                                                                     same);
  std::vector<Input> kept;
  std::vector<std::pair<std::size_t, Input>> dropped;  // with the place of the row that is kept
  std::vector<std::string> unordered;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Input& input = inputs[i];
    const auto [found, is_new] = places.emplace(keyed[i], kept.size());
    if (is_new) {
      kept.push_back(input);
      continue;
    }
    Input& best = kept[found->second];
    const std::partial_ordering order = compare_preference(*input.row, *best.row);
    if (order == std::partial_ordering::unordered) {
      unordered.push_back(fmt::format("{} in {} and {} in {}", in_quotes(best.row->time), *best.file,
                                      in_quotes(input.row->time), *input.file));
    }
    dropped.emplace_back(found->second, std::is_gt(order) ? std::exchange(best, input) : input);
  }
  for (const Input& input : kept) merged.rows.push_back(input.row);

  std::vector<std::string> duplicates;
  duplicates.reserve(dropped.size());
  for (const auto& [place, input] : dropped) {
    const Row& row = *kept[place].row;
    duplicates.push_back(fmt::format("{} on {}: kept {}, not {}", full_label_of(row), platform_of(row).name(),
                                     describe(kept[place]), describe(input)));
  }
  if (!duplicates.empty())
    merged.warnings.push_back(
        listing(counted(duplicates.size(), "duplicate case"), duplicates, duplicates.size()));
  if (!unordered.empty()) {
    merged.warnings.push_back(listing(
        "the first row is kept where it is unclear which time is later; write times as 2026-01-31T09:00:00Z",
        unordered));
  }
}

}  // namespace

Merged merge_results(const std::vector<std::string>& files, const std::vector<Case>& expected,
                     RetriedElsewhere retried) {
  Merged merged;
  choose_rows(read_all(files, merged), retried, merged);
  warn_of_mixed_rows(merged);
  find_gaps(merged, expected);
  return merged;
}

}  // namespace dnnsweep
