#include "suite/compare/join.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <unordered_map>

#include "models/family.hpp"
#include "models/labels.hpp"
#include "suite/io/csv.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/timestamp.hpp"
#include "suite/io/words.hpp"
#include "suite/results/platform_key.hpp"

namespace dnnsweep {
namespace {

enum class Axis { backend, threads, device, device_id };
constexpr auto names(Axis) { return name_list("backend", "threads", "device", "device_id"); }

/// Names the option of each side that is ambiguous.
std::string how_to_choose(bool baseline, bool candidate) {
  return fmt::format("choose with {} KEY=VALUE", baseline == candidate ? "--base KEY=VALUE and --new"
                                                 : baseline            ? "--base"
                                                                       : "--new");
}

/// Such as "backend=onednn/threads=2".
std::string label_on(const std::vector<Axis>& axes, const PlatformKey& platform) {
  const std::array values{platform.backend, csv_integer(platform.threads), platform.device, platform.card};
  std::string label;
  for (const Axis axis : axes) {
    const std::string& value = values.at(static_cast<std::size_t>(axis));
    if (!value.empty()) label += fmt::format("{}{}={}", label.empty() ? "" : "/", name_of(axis), value);
  }
  return label;
}

using Platforms = std::set<PlatformKey>;

std::set<std::string> labels_on(const std::vector<Axis>& axes, const Platforms& platforms) {
  std::set<std::string> labels;
  for (const PlatformKey& platform : platforms) labels.insert(label_on(axes, platform));
  return labels;
}

class Joiner {
 public:
  Joiner(const Side& baseline, const Side& candidate, const std::vector<std::string>& ignored) {
    std::vector<Axis> available = {Axis::backend, Axis::threads, Axis::device, Axis::device_id};
    for (const std::string& word : ignored) {
      if (const auto key = from_name<Key>(snake_case(word))) {
        ignored_.push_back(*key);
      } else if (const auto axis = from_name<Axis>(snake_case(word))) {
        std::erase(available, *axis);
      } else {
        throw InputError(fmt::format("cannot ignore {}: the keys are {}, {}", in_quotes(word),
                                     fmt::join(names(Key{}), ", "), fmt::join(names(Axis{}), ", ")));
      }
    }
    ignore_dependent_keys(baseline);
    ignore_dependent_keys(candidate);
    std::vector<Platforms> sources;
    for (const Side* side : {&baseline, &candidate}) {
      for (const Source& source : *side) {
        Platforms& platforms = sources.emplace_back();
        for (const Row* row : source.rows) platforms.insert(platform_of(*row));
      }
    }
    for (const Axis axis : available) add_if_needed(axis, sources);
    if (!baseline.empty() && !candidate.empty()) require_common_platform(sources.front(), sources.back());
  }

  void add(const Side& side, Rows Pair::* member) {
    // By the pair's index and the run's id.
    std::map<std::pair<std::size_t, std::string_view>, std::pair<const Row*, const Source*>> seen;
    for (const Source& source : side) {
      for (const Row* row : source.rows) {
        const std::size_t index = index_of_pair(*row);
        Rows& runs = pairs_[index].*member;
        if (!runs.empty()) require_same_subject(source, *runs.back(), *row, member == &Pair::baseline);
        auto& [earlier, its_source] = seen[{index, row->run_id}];
        // A search may find a batch that the config also lists.
        if (earlier && earlier->batch_search != row->batch_search) continue;
        if (earlier && (its_source == &source || *earlier == *row))
          throw InputError(fmt::format("{}: {} is there twice from one run", source.name, row->id));
        earlier = runs.emplace_back(row);
        its_source = &source;
      }
    }
  }

  std::vector<Pair> take() {
    for (Pair& pair : pairs_) {
      if (pair.candidate.size() < 2) continue;
      const Row* newest = nullptr;
      for (const Row* row : pair.candidate) keep_newer(newest, row);
      pair.candidate = {newest};
    }
    return std::move(pairs_);
  }

 private:
  /// With `experts` ignored, a side of dense models joins mixtures whatever their `active_experts`.
  void ignore_dependent_keys(const Side& side) {
    if (ignored_.empty()) return;
    std::map<Key, bool> applies;
    for (const Source& source : side) {
      for (const Row* row : source.rows) {
        for (const Hyperparameter& each : family_of(row->spec).hyperparameters) {
          if (each.only_with && std::ranges::count(ignored_, *each.only_with) != 0)
            applies[each.key] |= each.applies_to(row->spec);
        }
      }
    }
    for (const auto& [key, to_some_row] : applies) {
      if (!to_some_row) ignored_.push_back(key);
    }
  }

  void add_if_needed(Axis axis, const std::vector<Platforms>& sources) {
    std::vector<Axis> wider = axes_;
    wider.push_back(axis);
    const auto tells_more = [&](const Platforms& held) {
      return labels_on(wider, held).size() > labels_on(axes_, held).size();
    };
    if (std::ranges::any_of(sources, tells_more)) axes_ = wider;
  }

  void require_common_platform(const Platforms& baseline, const Platforms& candidate) const {
    const auto from = labels_on(axes_, baseline), to = labels_on(axes_, candidate);
    if (from.empty() || to.empty() || std::ranges::find_first_of(from, to) != from.end()) return;
    throw InputError(
        one_line(fmt::format("BASE holds {} and NEW holds {}: {}", fmt::join(from, ", "), fmt::join(to, ", "),
                             how_to_choose(from.size() > 1, to.size() > 1))));
  }

  std::string case_key(const Row& row) const {
    if (ignored_.empty()) return row.id;
    std::string key;
    for (const Key each : all_keys) {
      if (std::ranges::count(ignored_, each) == 0) (key += to_text(row.spec.get(each))) += '/';
    }
    return key;
  }

  std::size_t index_of_pair(const Row& row) {
    std::string platform = axes_.empty() ? "" : label_on(axes_, platform_of(row));
    const auto [entry, is_new] = indices_.try_emplace(case_key(row) + ' ' + platform, pairs_.size());
    if (is_new) pairs_.push_back({.platform = std::move(platform)});
    return entry->second;
  }

  /// Two rows on one side of one pair must be two runs of the same thing.
  static void require_same_subject(const Source& source, const Row& earlier, const Row& row,
                                   bool is_baseline) {
    if (earlier.id != row.id && earlier.request_id() != row.request_id()) {
      throw InputError(fmt::format("{}: {} and {} are one case once keys are ignored: {}", source.name,
                                   earlier.id, row.id, how_to_choose(is_baseline, !is_baseline)));
    }
    if (platform_of(earlier) != platform_of(row)) {
      throw InputError(one_line(fmt::format("{}: one side mixes {} and {}: {}", source.name,
                                            platform_of(earlier).full_name(), platform_of(row).full_name(),
                                            how_to_choose(is_baseline, !is_baseline))));
    }
  }

  std::vector<Key> ignored_;
  std::vector<Axis> axes_;
  std::unordered_map<std::string, std::size_t> indices_;  // in pairs_
  std::vector<Pair> pairs_;
};

}  // namespace

std::string Pair::name() const { return platform.empty() ? row().id : row().id + '/' + platform; }

std::string Pair::short_name() const {
  return label_of(row().spec) + (platform.empty() ? "" : '/' + platform);
}

std::vector<Pair> join(const Side& baseline, const Side& candidate, const std::vector<std::string>& ignored) {
  Joiner joiner(baseline, candidate, ignored);
  joiner.add(baseline, &Pair::baseline);
  joiner.add(candidate, &Pair::candidate);
  return joiner.take();
}

void keep_newer(const Row*& newest, const Row* row) {
  if (!newest || !std::is_lt(compare_timestamps(row->time, newest->time))) newest = row;
}

const Row* last_timed(const Rows& rows) {
  const auto found = std::ranges::find(std::views::reverse(rows), Status::ok, &Row::status);
  return found == rows.rend() ? nullptr : *found;
}

}  // namespace dnnsweep
