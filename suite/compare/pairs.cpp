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

namespace dnnsweep {
namespace {

enum class Axis { backend, threads, device };
constexpr auto names(Axis) { return name_list("backend", "threads", "device"); }

constexpr const char* how_to_choose = "choose with --base KEY=VALUE and --new KEY=VALUE";

std::string place_on(const std::vector<Axis>& axes, const Row& row) {
  std::string place;
  for (const Axis axis : axes) {
    const std::string value = axis == Axis::threads   ? csv_integer(row.threads)
                              : axis == Axis::backend ? row.backend
                                                      : row.device;
    if (!value.empty()) place += fmt::format("{}{}={}", place.empty() ? "" : "/", name_of(axis), value);
  }
  return place;
}

/// One row for each platform in the source.
std::vector<const Row*> platforms_in(const Source& source) {
  std::set<std::tuple<std::string_view, std::optional<std::int64_t>, std::string_view>> seen;
  std::vector<const Row*> rows;
  for (const RowPointer& row : source.rows) {
    if (seen.emplace(row->backend, row->threads, row->device).second) rows.push_back(row.get());
  }
  return rows;
}

std::set<std::string> places_on(const std::vector<Axis>& axes, const std::vector<const Row*>& rows) {
  std::set<std::string> places;
  for (const Row* row : rows) places.insert(place_on(axes, *row));
  return places;
}

class Joiner {
 public:
  Joiner(const Side& base, const Side& fresh, const std::vector<std::string>& ignored) {
    std::vector<Axis> candidates = {Axis::backend, Axis::threads, Axis::device};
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
    std::vector<std::vector<const Row*>> files;
    for (const Side* side : {&base, &fresh}) {
      for (const Source& source : *side) files.push_back(platforms_in(source));
    }
    choose_axes(candidates, files);
    if (!fresh.empty()) require_common_place(files);
  }

  void add(const Side& side, Readings Pair::* member) {
    std::map<std::pair<std::size_t, std::string_view>, RunRow> by_run_id;  // and by the pair's place
    std::size_t first_run = 0;
    for (const Source& source : side) {
      std::size_t runs = 0;
      for (const RowPointer& row : source.rows) {
        const std::size_t place = place_of_pair(*row);
        Readings& readings = pairs_[place].*member;
        std::size_t run = first_run;
        if (!readings.empty()) {
          require_same_subject(source, *readings.back().row, *row);
          run = std::max(run, readings.back().run + 1);
        }
        RunRow& earlier = by_run_id[{place, row->run_id}];
        if (earlier.row && (earlier.run >= first_run || *earlier.row == *row)) {
          throw InputError(fmt::format("{}: {} is there twice from one run", source.name, row->id));
        }
        earlier = readings.emplace_back(RunRow{row, run});
        runs = std::max(runs, run - first_run + 1);
      }
      first_run += runs;
    }
  }

  std::vector<Pair> take() { return std::move(pairs_); }

 private:
  void choose_axes(const std::vector<Axis>& candidates, const std::vector<std::vector<const Row*>>& files) {
    for (const Axis axis : candidates) {
      std::vector<Axis> wider = axes_;
      wider.push_back(axis);
      const auto tells_more = [&](const auto& rows) {
        return places_on(wider, rows).size() > places_on(axes_, rows).size();
      };
      if (std::ranges::any_of(files, tells_more)) axes_ = wider;
    }
  }

  void require_common_place(const std::vector<std::vector<const Row*>>& files) const {
    const auto base = places_on(axes_, files.front());
    const auto fresh = places_on(axes_, files.back());
    if (base.empty() || fresh.empty() || std::ranges::find_first_of(base, fresh) != base.end()) return;
    throw InputError(one_line(fmt::format("BASE holds {} and NEW holds {}: {}", fmt::join(base, ", "),
                                          fmt::join(fresh, ", "), how_to_choose)));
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
    std::string platform = place_on(axes_, row);
    const auto [entry, added] = places_.try_emplace(case_key(row) + ' ' + platform, pairs_.size());
    if (added) pairs_.push_back({.platform = std::move(platform)});
    return entry->second;
  }

  /// Two rows that fall on one side of one pair must be two runs of the same thing.
  static void require_same_subject(const Source& source, const Row& earlier, const Row& row) {
    if (earlier.id != row.id) {
      throw InputError(fmt::format("{}: {} and {} are one case once keys are ignored: {}", source.name,
                                   earlier.id, row.id, how_to_choose));
    }
    if (earlier.backend != row.backend || earlier.device != row.device || earlier.threads != row.threads) {
      throw InputError(
          one_line(fmt::format("{}: one side mixes {} and {}: {}", source.name, platform_in_words(earlier),
                               platform_in_words(row), how_to_choose)));
    }
  }

  std::vector<Key> ignored_;
  std::vector<Axis> axes_;
  std::unordered_map<std::string, std::size_t> places_;  // in pairs_
  std::vector<Pair> pairs_;
};

/// A row's list of times; null stands for `step_ms` alone.
using Times = std::vector<double> Row::*;

bool all_have(const Pair& pair, Times times) {
  const auto has = [&](const RunRow& each) {
    return each.row->status != Status::ok || !((*each.row).*times).empty();
  };
  return std::ranges::all_of(pair.base, has) && std::ranges::all_of(pair.fresh, has);
}

Evidence evidence_in(const Readings& readings, Times times) {
  Evidence evidence;
  for (const RunRow& reading : readings) {
    const RowPointer& row = reading.row;
    if (row->status != Status::ok) continue;
    Rounds rounds{reading.run, times ? (*row).*times : std::vector{row->step_ms.value()}};
    const double edit = times && contradicts_rounds(*row) ? *row->step_ms / quantile(row->round_ms, 0.5) : 1;
    for (double& time : rounds.times) time *= edit / static_cast<double>(row->spec[Key::batch]);
    evidence.push_back(std::move(rounds));
  }
  return evidence;
}

}  // namespace

std::string Pair::short_name() const {
  const std::string id = short_id(row().spec);
  return platform.empty() ? id : id + '/' + platform;
}

std::vector<Pair> join(const Side& base, const Side& fresh, const std::vector<std::string>& ignored) {
  Joiner joiner(base, fresh, ignored);
  joiner.add(base, &Pair::base);
  joiner.add(fresh, &Pair::fresh);
  return joiner.take();
}

std::vector<Pair> read_pairs(const Selection& selection) {
  const auto& files = selection.files;
  if (files.size() == 1 && (selection.base.empty() || selection.fresh.empty())) {
    throw InputError(fmt::format("name a second file, or two sides within this one: {}", how_to_choose));
  }
  const std::vector<Selector> of_base(selection.base.begin(), selection.base.end());
  const std::vector<Selector> of_fresh(selection.fresh.begin(), selection.fresh.end());
  // One file may be compared with itself, but a baseline of several must not hold NEW.
  std::future<Side> second;
  if (files.size() == 2) second = std::async(std::launch::async, read_side, std::vector{files.back()});
  Side base = read_side(second.valid() ? std::vector{files.front()} : files);
  Side fresh = second.valid() ? second.get() : Side{base.back()};
  if (files.size() > 2) base.pop_back();

  std::vector<std::string> ignored = selection.ignored;
  for (const Selector& selector : of_base) selector.apply(base);
  for (const Selector& selector : of_fresh) {
    selector.apply(fresh);
    const bool on_both = std::ranges::count(of_base, selector.key(), &Selector::key) != 0;
    if (on_both && from_name<Key>(selector.key())) ignored.push_back(selector.key());
  }
  return join(base, fresh, ignored);
}

const Row* last_timed(const Readings& readings) {
  for (const RunRow& reading : std::views::reverse(readings)) {
    if (reading.row->status == Status::ok) return reading.row.get();
  }
  return nullptr;
}

bool contradicts_rounds(const Row& row) {
  if (!row.step_ms || row.round_ms.empty()) return false;
  const auto [least, most] = std::ranges::minmax(row.round_ms);
  return *row.step_ms < least * 0.99 || *row.step_ms > most * 1.01;
}

BothSides evidence_of(const Pair& pair) {
  Times times = nullptr;
  if (all_have(pair, &Row::round_ms)) times = &Row::round_ms;
  if (all_have(pair, &Row::round_ms_min)) times = &Row::round_ms_min;
  return {evidence_in(pair.base, times), evidence_in(pair.fresh, times)};
}

}  // namespace dnnsweep
