#include "suite/compare/pair_work.hpp"

#include <fmt/format.h>

namespace dnnsweep {

WorkCheck check_work(const Pair& pair) {
  const Row& baseline = *last_timed(pair.baseline);
  const Row& candidate = *last_timed(pair.candidate);
  WorkCheck all = check_work(baseline, candidate);
  const auto include = [&](WorkCheck check, std::string_view rows) {
    all.unverified &= check.unverified;
    if (all.mismatch || !check.mismatch) return;
    all.mismatch = true;
    all.notes = std::move(check.notes);
    all.notes.front().insert(0, fmt::format("{}: ", rows));
  };
  for (const RunRow& each : pair.baseline) {
    if (each.row->status != Status::ok || each.row.get() == &baseline) continue;
    include(check_work(*each.row, candidate), "BASE's run " + each.row->run_id);
  }
  for (const RunRow& each : pair.candidate) {
    if (each.row->status != Status::ok || each.row.get() == &candidate) continue;
    include(check_work(baseline, *each.row), "NEW's run " + each.row->run_id);
  }
  for (const auto& [side, name] : {std::pair(&pair.candidate, "NEW"), std::pair(&pair.baseline, "BASE")}) {
    const std::vector<std::string>& notes = side->back().mismatch_when_remeasured;
    include({.mismatch = !notes.empty(), .unverified = true, .notes = notes},
            fmt::format("{} when re-measured", name));
  }
  return all;
}

}  // namespace dnnsweep
