#include "suite/measure/ceilings.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace dnnsweep {

bool CeilingsCache::needs_measuring(Precision precision, double step_flops_per_s) const {
  if (!entries_.contains(precision)) return true;
  const auto& [best, attempts] = entries_.at(precision);
  return attempts == 1 && best && step_flops_per_s > best->flops_per_s;
}

void CeilingsCache::measure(WorkerPool& workers, Precision precision, const Warn& warn) {
  Entry& entry = entries_[precision];
  ++entry.attempts;
  try {
    workers.with_worker([&](Worker& worker) {
      const Ceilings now = worker.ceilings(precision);
      const Ceilings before = entry.best.value_or(now);
      entry.best = {std::max(now.flops_per_s, before.flops_per_s),
                    std::max(now.bytes_per_s, before.bytes_per_s)};
    });
  } catch (const CaseError& error) {
    if (entry.best || error.status == Status::unsupported || !warn) return;
    warn(
        fmt::format("the {} are left empty: {}", ceilings_name(precision, workers.platform()), error.what()));
  }
}

std::optional<Ceilings> CeilingsCache::get(Precision precision) const {
  return entries_.contains(precision) ? entries_.at(precision).best : std::nullopt;
}

std::string ceilings_name(Precision precision, const Platform& platform) {
  return fmt::format("{} ceilings of {}", name_of(precision), platform.name());
}

}  // namespace dnnsweep
