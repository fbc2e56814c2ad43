#include "suite/results/merge_checks.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <unordered_set>

#include "suite/io/csv.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/words.hpp"
#include "suite/results/library_text.hpp"

namespace dnnsweep {
namespace {

using Cases = std::unordered_set<std::size_t>;  // their hashes

std::string method_of(const Row& row) {
  if (!row.rounds) return {};
  return fmt::format("rounds {}, repeats {}, warmup_ms {}, sample_time_ms {}", *row.rounds,
                     csv_integer(row.repeats), csv_real(row.warmup_ms), csv_real(row.sample_time_ms));
}

/// A property that all rows of a backend are expected to share.
struct Property {
  std::string_view plural;
  std::string (*of)(const Row&);
  bool (*same)(std::string_view, std::string_view) = [](std::string_view a, std::string_view b) {
    return a == b;
  };
};

constexpr auto properties = std::to_array<Property>({
    {"devices", [](const Row& row) { return row.device.str(); }},
    {"processors", [](const Row& row) { return row.threads ? processor_of(row) : ""; }},
    {"instruction sets", [](const Row& row) { return row.isa.str(); }},
    {"libraries", [](const Row& row) { return row.library.str(); }, may_be_same_library},
    {"methods", method_of},
});

/// The shards and cases found in the rows of one named sweep.
struct ShardedSweep {
  std::map<std::int64_t, std::set<std::int64_t>> shards;  // each I, by N
  std::size_t cases = 0;                                  // 0: not known
  std::map<PlatformKey, Cases> cases_on;

  void add(const Row& row) {
    cases_on[platform_without_device(row)].insert(row.request().hash());
    cases = std::max<std::int64_t>(static_cast<std::int64_t>(cases), row.sweep_cases.value_or(0));
    // Anything else is ignored: a spreadsheet turns 1/4 into a date.
    const auto parts = split(row.shard, '/');
    const auto index = parts.size() == 2 ? parse_integer(parts[0]) : std::nullopt;
    const auto count = index ? parse_integer(parts[1]) : std::nullopt;
    if (count && *index >= 0 && *index < *count) shards[*count].insert(*index);
  }

  std::vector<std::string> absent_shards() const {
    std::vector<std::string> absent;
    for (const auto& [count, seen] : shards) {
      for (std::int64_t index = 0; index < count; ++index) {
        if (seen.contains(index)) continue;
        absent.push_back(absent.size() < max_listed ? fmt::format("{}/{}", index, count) : "...");
        if (absent.size() > max_listed) return absent;
      }
    }
    return absent;
  }
};

std::map<std::string_view, ShardedSweep> sweeps_of(const std::vector<const Row*>& rows) {
  std::map<std::string_view, ShardedSweep> sweeps;
  for (const Row* row : rows) sweeps[row->sweep].add(*row);
  return sweeps;
}

void name_absent_shards(Merged& merged, std::string_view name, const ShardedSweep& sweep) {
  const std::vector<std::string> absent = sweep.absent_shards();
  if (absent.empty()) return;
  merged.gaps.push_back(fmt::format("missing shard{} of {}: {}", absent.size() == 1 ? "" : "s",
                                    in_quotes(name), fmt::join(absent, ", ")));
}

void count_missing_cases(Merged& merged) {
  for (const auto& [name, sweep] : sweeps_of(merged.rows)) {
    const std::size_t gaps = merged.gaps.size();
    for (const auto& [platform, found] : sweep.cases_on) {
      if (found.size() >= sweep.cases) continue;
      merged.gaps.push_back(fmt::format("{} of the {} of {} on {}; --config names them",
                                        counted(sweep.cases - found.size(), "missing case"),
                                        fmt::group_digits(sweep.cases), in_quotes(name),
                                        one_line(platform.name())));
    }
    // Where there are more shards than cases, some have no row and yet nothing is missing.
    if (merged.gaps.size() > gaps || sweep.cases == 0) name_absent_shards(merged, name, sweep);
  }
}

void name_missing_cases(Merged& merged, const std::vector<Case>& expected) {
  Cases wanted;
  for (const Case& spec : expected) wanted.insert(spec.hash());
  std::map<PlatformKey, Cases> cases_on;
  std::vector<std::string> unexpected;
  for (const Row* row : merged.rows) {
    const std::size_t hash = row->request().hash();
    cases_on[platform_without_device(*row)].insert(hash);
    if (!wanted.contains(hash)) unexpected.push_back(row->id);
  }
  if (!unexpected.empty()) {
    merged.warnings.push_back(listing(counted(unexpected.size(), "row") + " not in the config", unexpected));
  }
  for (const auto& [platform, found] : cases_on) {
    std::vector<std::string> missing;
    for (const Case& spec : expected) {
      if (!found.contains(spec.hash())) missing.push_back(spec.id());
    }
    if (missing.empty()) continue;
    merged.gaps.push_back(
        listing(counted(missing.size(), "missing case") + " on " + platform.name(), missing));
  }
  if (merged.gaps.empty()) return;
  for (const auto& [name, sweep] : sweeps_of(merged.rows)) name_absent_shards(merged, name, sweep);
}

}  // namespace

void warn_of_mixed_rows(Merged& merged) {
  for (const auto& [plural, value_of, same] : properties) {
    std::map<std::string_view, std::map<std::string, std::size_t>> counts;  // by backend, then by value
    for (const Row* row : merged.rows) {
      if (const std::string value = value_of(*row); !value.empty()) ++counts[row->backend][value];
    }
    for (const auto& [backend, values] : counts) {
      // A value sorts after any shorter form of itself.
      const std::string& last = values.rbegin()->first;
      if (std::ranges::all_of(values, [&](const auto& each) { return same(each.first, last); })) continue;
      std::vector<std::string> items;
      for (const auto& [value, count] : values) items.push_back(value + ": " + counted(count, "row"));
      merged.warnings.push_back(listing(fmt::format("mixed {} on {}", plural, backend), items));
    }
  }
}

void find_gaps(Merged& merged, const std::vector<Case>& expected) {
  if (merged.rows.empty()) {
    merged.gaps.emplace_back("every case is missing");
  } else if (expected.empty()) {
    count_missing_cases(merged);
  } else {
    name_missing_cases(merged, expected);
  }
}

PlatformKey platform_without_device(const Row& row) { return {row.backend, row.threads, ""}; }

std::string attempt_of(const Row& row, std::string_view machine) {
  return attempt_of(row.request_id(), platform_without_device(row), machine);
}

std::string attempt_of(std::string_view request_id, const PlatformKey& platform, std::string_view machine) {
  return fmt::format("{}\n{}\n{}\n{}\n", request_id, platform.backend, platform.threads.value_or(0), machine);
}

std::string listing(const std::string& title, const std::vector<std::string>& items, std::size_t limit) {
  std::string text = one_line(title) + ':';
  for (std::size_t i = 0; i < std::min(items.size(), limit); ++i) text += "\n  " + one_line(items[i]);
  if (items.size() > limit) {
    text += fmt::format("\n  and {} more", fmt::group_digits(items.size() - limit));
  }
  return text;
}

}  // namespace dnnsweep
