#include "suite/compare/pairs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <future>
#include <map>
#include <ranges>
#include <set>
#include <unordered_map>

#include "suite/io/csv.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/words.hpp"
#include "suite/results/statistics.hpp"

namespace dnnsweep {
namespace {

enum class Axis { backend, threads, device, device_id };
constexpr auto names(Axis) { return name_list("backend", "threads", "device", "device_id"); }

constexpr const char* how_to_choose = "choose with --base KEY=VALUE and --new KEY=VALUE";

std::string place_on(const std::vector<Axis>& axes, const PlatformKey& platform) {
  std::string place;
  for (const Axis axis : axes) {
    const std::string value = axis == Axis::threads   ? csv_integer(platform.threads)
                              : axis == Axis::backend ? platform.backend
                              : axis == Axis::device  ? platform.device
                                                      : platform.card;
    if (!value.empty()) place += fmt::format("{}{}={}", place.empty() ? "" : "/", name_of(axis), value);
  }
  return place;
}

using Platforms = std::set<PlatformKey>;

Platforms platforms_in(const Source& source) {
  Platforms platforms;
  for (const RowPointer& row : source.rows) platforms.insert(platform_of(*row));
  return platforms;
}

std::set<std::string> places_on(const std::vector<Axis>& axes, const Platforms& platforms) {
  std::set<std::string> places;
  for (const PlatformKey& platform : platforms) places.insert(place_on(axes, platform));
  return places;
}

class Joiner {
 public:
  Joiner(const Side& baseline, const Side& candidate, const std::vector<std::string>& ignored) {
    std::vector<Axis> candidates = {Axis::backend, Axis::threads, Axis::device, Axis::device_id};
    for (const std::string& word : ignored) {
      if (const auto key = from_name<Key>(snake_case(word))) {
        ignored_.push_back(*key);
      } else if (const auto axis = from_name<Axis>(snake_case(word))) {
        std::erase(candidates, *axis);
      } else {
        throw InputError(fmt::format("cannot ignore {}: the keys are {}, {}", in_quotes(word),
                                     fmt::join(names(Key{}), ", "), fmt::join(names(Axis{}), ", ")));
      }
    }
    std::vector<Platforms> files;
    for (const Side* side : {&baseline, &candidate}) {
      for (const Source& source : *side) files.push_back(platforms_in(source));
    }
    choose_axes(candidates, files);
    if (!candidate.empty()) require_common_place(files);
  }

  void add(const Side& side, RunRows Pair::* member) {
    std::map<std::pair<std::size_t, std::string_view>, RunRow> by_run_id;  // and by the pair's place
    std::size_t first_run = 0;
    for (const Source& source : side) {
      std::size_t runs = 0;
      for (const RowPointer& row : source.rows) {
        const std::size_t place = place_of_pair(*row);
        RunRows& run_rows = pairs_[place].*member;
        std::size_t run = first_run;
        if (!run_rows.empty()) {
          require_same_subject(source, *run_rows.back().row, *row);
          run = std::max(run, run_rows.back().run + 1);
        }
        RunRow& earlier = by_run_id[{place, row->run_id}];
        // A search may find a batch that the config also lists.
        if (earlier.row && earlier.row->batch_search != row->batch_search) continue;
        if (earlier.row && (earlier.run >= first_run || *earlier.row == *row)) {
          throw InputError(fmt::format("{}: {} is there twice from one run", source.name, row->id));
        }
        earlier = run_rows.emplace_back(RunRow{row, run});
        if (!source.profiles.empty()) run_rows.back().profile = source.profiles.at(row.get());
        runs = std::max(runs, run - first_run + 1);
      }
      first_run += runs;
    }
  }

  std::vector<Pair> take() { return std::move(pairs_); }

 private:
  void choose_axes(const std::vector<Axis>& candidates, const std::vector<Platforms>& files) {
    for (const Axis axis : candidates) {
      std::vector<Axis> wider = axes_;
      wider.push_back(axis);
      const auto tells_more = [&](const Platforms& held) {
        return places_on(wider, held).size() > places_on(axes_, held).size();
      };
      if (std::ranges::any_of(files, tells_more)) axes_ = wider;
    }
  }

  void require_common_place(const std::vector<Platforms>& files) const {
    const auto baseline = places_on(axes_, files.front());
    const auto candidate = places_on(axes_, files.back());
    if (baseline.empty() || candidate.empty() ||
        std::ranges::find_first_of(baseline, candidate) != baseline.end())
      return;
    throw InputError(one_line(fmt::format("BASE holds {} and NEW holds {}: {}", fmt::join(baseline, ", "),
                                          fmt::join(candidate, ", "), how_to_choose)));
  }

  std::string case_key(const Row& row) const {
    if (ignored_.empty()) return row.id;
    std::string key;
    for (const Key each : all_keys) {
      if (std::ranges::count(ignored_, each) == 0) (key += to_text(row.spec.get(each))) += '/';
    }
    return key;
  }

  std::size_t place_of_pair(const Row& row) {
    std::string platform = place_on(axes_, platform_of(row));
    const auto [entry, added] = places_.try_emplace(case_key(row) + ' ' + platform, pairs_.size());
    if (added) pairs_.push_back({.platform = std::move(platform)});
    return entry->second;
  }

  /// Two rows that fall on one side of one pair must be two runs of the same thing.
  static void require_same_subject(const Source& source, const Row& earlier, const Row& row) {
    if (earlier.id != row.id && earlier.request_id() != row.request_id()) {
      throw InputError(fmt::format("{}: {} and {} are one case once keys are ignored: {}", source.name,
                                   earlier.id, row.id, how_to_choose));
    }
    if (platform_of(earlier) != platform_of(row)) {
      throw InputError(one_line(fmt::format("{}: one side mixes {} and {}: {}", source.name,
                                            platform_of(earlier).full_name(), platform_of(row).full_name(),
                                            how_to_choose)));
    }
  }

  std::vector<Key> ignored_;
  std::vector<Axis> axes_;
  std::unordered_map<std::string, std::size_t> places_;  // in pairs_
  std::vector<Pair> pairs_;
};

/// A row's list of times; null means `step_ms` alone.
using Times = std::vector<double> Row::*;

bool all_have(const Pair& pair, Times times) {
  const auto has = [&](const RunRow& each) {
    return each.row->status != Status::ok || !((*each.row).*times).empty();
  };
  return std::ranges::all_of(pair.baseline, has) && std::ranges::all_of(pair.candidate, has);
}

RunTimes times_in(const RunRows& run_rows, Times times, Metric metric) {
  RunTimes run_times;
  for (const RunRow& run_row : run_rows) {
    const RowPointer& row = run_row.row;
    if (row->status != Status::ok) continue;
    Rounds rounds{run_row.run, times ? (*row).*times : std::vector{row->step_ms.value()}};
    const double edit = times && contradicts_rounds(*row) ? *row->step_ms / median(row->round_ms) : 1;
    for (double& time : rounds.times) time *= edit;
    convert_rounds(rounds.times, *row, metric);
    run_times.push_back(std::move(rounds));
  }
  return run_times;
}

}  // namespace

std::string Pair::short_name() const {
  const std::string id = short_id(row().spec);
  return platform.empty() ? id : id + '/' + platform;
}

std::vector<Pair> join(const Side& baseline, const Side& candidate, const std::vector<std::string>& ignored) {
  Joiner joiner(baseline, candidate, ignored);
  joiner.add(baseline, &Pair::baseline);
  joiner.add(candidate, &Pair::candidate);
  return joiner.take();
}

std::vector<Pair> read_pairs(const Selection& selection, const Warn& warn) {
  const auto& files = selection.files;
  if (files.size() == 1 && (selection.baseline.empty() || selection.candidate.empty())) {
    throw InputError(fmt::format("name a second file, or two sides within this one: {}", how_to_choose));
  }
  const std::vector<Selector> of_baseline(selection.baseline.begin(), selection.baseline.end());
  const std::vector<Selector> of_candidate(selection.candidate.begin(), selection.candidate.end());
  // One file may be compared with itself, but a baseline of several must not hold NEW.
  Prices prices(selection.prices);
  std::future<Side> second;
  if (files.size() == 2)
    second = std::async(std::launch::async, read_side, std::vector{files.back()}, std::ref(prices));
  Side baseline = read_side(second.valid() ? std::vector{files.front()} : files, prices);
  Side candidate = second.valid() ? second.get() : Side{baseline.back()};
  if (files.size() > 2) baseline.pop_back();
  if (warn) prices.warn_of_unused(warn);
  for (const Source& source : baseline) {
    if (source.profiles.empty() == candidate.front().profiles.empty()) continue;
    throw InputError(fmt::format("{} and {}: results cannot be compared with profiles", source.name,
                                 candidate.front().name));
  }

  std::vector<std::string> ignored = selection.ignored;
  for (const Selector& selector : of_baseline) selector.apply(baseline);
  for (const Selector& selector : of_candidate) {
    selector.apply(candidate);
    const bool on_both = std::ranges::count(of_baseline, selector.key(), &Selector::key) != 0;
    if (on_both && from_name<Key>(selector.key())) ignored.push_back(selector.key());
  }
  std::vector<Pair> pairs = join(baseline, candidate, ignored);
  for (Pair& pair : pairs) pair.metric = selection.metric;
  return pairs;
}

const Row* last_timed(const RunRows& run_rows) {
  for (const RunRow& run_row : std::views::reverse(run_rows)) {
    if (run_row.row->status == Status::ok) return run_row.row.get();
  }
  return nullptr;
}

bool contradicts_rounds(const Row& row) {
  if (!row.step_ms || row.round_ms.empty()) return false;
  const auto [least, most] = std::ranges::minmax(row.round_ms);
  return *row.step_ms < least * 0.99 || *row.step_ms > most * 1.01;
}

PairTimes times_of(const Pair& pair) {
  Times times = nullptr;
  if (all_have(pair, &Row::round_ms)) times = &Row::round_ms;
  if (all_have(pair, &Row::round_ms_min)) times = &Row::round_ms_min;
  return {times_in(pair.baseline, times, pair.metric), times_in(pair.candidate, times, pair.metric)};
}

}  // namespace dnnsweep
