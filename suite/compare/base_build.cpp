#include "suite/compare/base_build.hpp"

#include <fmt/format.h>

#include "suite/compare/in_turn.hpp"
#include "suite/compare/provenance.hpp"
#include "suite/results/same_work.hpp"

namespace dnnsweep {

std::string objection_to_base_build(const Pair& pair) {
  if (pair.base_build.empty() || !pair.base_build.back().remeasured) return {};
  const Row& then = *last_timed(pair.base);
  const Row& now = *pair.base_build.back().row;
  if (now.status != Status::ok) return fmt::format("{}, {}", name_of(now.status), now.message);
  if (std::tie(then.id, then.device, then.threads) != std::tie(now.id, now.device, now.threads)) {
    return "BASE had another case, device or thread count";
  }
  if (may_slow_all_cases(then, now)) return "its instruction set, library, driver or environment has changed";
  if (check_work(then, now).mismatch) return "it does other work than BASE did";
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
