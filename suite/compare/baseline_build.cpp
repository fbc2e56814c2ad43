#include "suite/compare/baseline_build.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "suite/compare/provenance.hpp"
#include "suite/io/words.hpp"
#include "suite/results/same_work.hpp"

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

std::string why_baseline_build_is_unusable(const Pair& pair) {
  if (pair.baseline_build.empty() || !pair.baseline_build.back().remeasured) return {};
  const Row& then = *last_timed(pair.baseline);
  const Row& now = *pair.baseline_build.back().row;
  if (now.status != Status::ok) return fmt::format("{}, {}", name_of(now.status), now.message);
  if (std::tie(then.id, then.device, then.threads) != std::tie(now.id, now.device, now.threads)) {
    return "BASE had another case, device or thread count";
  }
  // The runs of a baseline may each have had another build of the library, and this build is one of them.
  const auto measured_by_it = [&](const RunRow& each) {
    return has_same_conditions(*each.row, now, pair.row());
  };
  if (std::ranges::none_of(pair.baseline, measured_by_it)) {
    return "its instruction set, library, driver or environment has changed";
  }
  if (check_work(then, now).mismatch || !pair.baseline_build.back().mismatch_when_remeasured.empty()) {
    return "it does other work than BASE did";
  }
  return {};
}

bool has_usable_baseline_build(const Pair& pair) {
  return !pair.baseline_build.empty() && why_baseline_build_is_unusable(pair).empty();
}

}  // namespace dnnsweep
