#include "suite/compare/base_build.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "suite/compare/in_turn.hpp"
#include "suite/compare/provenance.hpp"
#include "suite/results/same_work.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

/// Removes the LD_PRELOAD entry from the row's environment, and returns it.
std::string take_preload(Row& row) {
  std::vector<std::string_view> entries = split(row.environment, ';');
  const auto entry = std::ranges::find_if(entries, [](auto each) { return each.starts_with("LD_PRELOAD="); });
  if (entry == entries.end()) return {};
  std::string preload(*entry);
  entries.erase(entry);
  row.environment = fmt::to_string(fmt::join(entries, ";"));
  return preload;
}

/// A build that does not inherit the candidate's LD_PRELOAD uses it to load its own copies of the baseline's
/// libraries, so the paths in it are no change.
bool has_same_conditions(Row baseline, Row build, Row candidate) {
  if (!may_slow_all_cases(baseline, build)) return true;
  const std::string preload = take_preload(build);
  take_preload(baseline);
  return !preload.empty() && preload != take_preload(candidate) && !may_slow_all_cases(baseline, build);
}

}  // namespace

std::string objection_to_base_build(const Pair& pair) {
  if (pair.base_build.empty() || !pair.base_build.back().remeasured) return {};
  const Row& then = *last_timed(pair.base);
  const Row& now = *pair.base_build.back().row;
  if (now.status != Status::ok) return fmt::format("{}, {}", name_of(now.status), now.message);
  if (std::tie(then.id, then.device, then.threads) != std::tie(now.id, now.device, now.threads)) {
    return "BASE had another case, device or thread count";
  }
  // The runs of a baseline may each have had another build of the library, and this build is one of them.
  const auto measured_by_it = [&](const RunRow& each) {
    return has_same_conditions(*each.row, now, pair.row());
  };
  if (std::ranges::none_of(pair.base, measured_by_it)) {
    return "its instruction set, library, driver or environment has changed";
  }
  if (check_work(then, now).mismatch || !pair.base_build.back().mismatch_when_remeasured.empty()) {
    return "it does other work than BASE did";
  }
  return {};
}

bool has_sound_base_build(const Pair& pair) {
  return !pair.base_build.empty() && objection_to_base_build(pair).empty();
}

Change judge_with_base_build(const Pair& pair, const Change& by_baseline, double threshold,
                             std::size_t cases) {
  Change change =
      judge_in_turn(evidence_of({.base = pair.base_build, .fresh = pair.fresh}), threshold, cases);
  const bool quiet = by_baseline.controls_slowdown && *by_baseline.controls_slowdown <= busy_slowdown;
  if (change.verdict == Verdict::slower || !quiet) return change;
  if (by_baseline.verdict == Verdict::slower) return by_baseline;
  change.suspect |= by_baseline.suspect;
  return change;
}

}  // namespace dnnsweep
