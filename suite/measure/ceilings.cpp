#include "suite/measure/ceilings.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace dnnsweep {

bool CeilingsCache::needs_measuring(const Settings& settings, double step_flops_per_s) const {
  if (!entries_.contains(key_of(settings))) return true;
  const auto& [best, attempts] = entries_.at(key_of(settings));
  return attempts == 1 && best && step_flops_per_s > best->flops_per_s;
}

void CeilingsCache::measure(WorkerPool& workers, const Settings& settings, const Warn& warn) {
  Entry& entry = entries_[key_of(settings)];
  ++entry.attempts;
  try {
    workers.with_worker(
        [&](Worker& worker) {
          const Ceilings now = worker.ceilings(settings.precision);
          const Ceilings before = entry.best.value_or(now);
          // The bandwidth is a median, which the higher of two would bias.
          entry.best = {std::max(now.flops_per_s, before.flops_per_s), before.bytes_per_s};
        },
        settings.rank_count());
  } catch (const CaseError& error) {
    if (entry.best || error.status == Status::unsupported || !warn) return;
    warn(fmt::format("the {} are left empty: {}", ceilings_name(settings, workers.platform()), error.what()));
  }
}

std::optional<Ceilings> CeilingsCache::get(const Settings& settings) const {
  return entries_.contains(key_of(settings)) ? entries_.at(key_of(settings)).best : std::nullopt;
}

std::string ceilings_name(const Settings& settings, const Platform& platform) {
  const std::int64_t ranks = settings.rank_count();
  return fmt::format("{} ceilings of {}{}", name_of(settings.precision),
                     ranks > 1 ? fmt::format("{} ranks of ", ranks) : "", platform.name(ranks));
}

}  // namespace dnnsweep
