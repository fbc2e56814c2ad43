#include "suite/measure/ceilings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "suite/workers/machine.hpp"

namespace dnnsweep {

bool CeilingsCache::needs_measuring(const Settings& settings, const Ceilings& reached) const {
  constexpr int max_attempts = 3;
  if (!entries_.contains(key_of(settings))) return true;
  const auto& [best, attempts] = entries_.at(key_of(settings));
  return attempts < max_attempts && best &&
         (reached.flops_per_s > best->flops_per_s || reached.bytes_per_s > best->bytes_per_s);
}

void CeilingsCache::measure(WorkerPool& workers, const Settings& settings, const Warn& warn) {
  Entry& entry = entries_[key_of(settings)];
  ++entry.attempts;
  try {
    workers.with_worker(
        [&](Worker& worker) {
          const Ceilings now = worker.ceilings(settings.precision);
          const Ceilings before = entry.best.value_or(now);
          entry.best = {std::max(now.flops_per_s, before.flops_per_s),
                        std::max(now.bytes_per_s, before.bytes_per_s)};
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

Ceilings rates_of_step(const Work& work, Seconds step_time, const Platform& platform) {
  constexpr std::int64_t card_cache_bytes = 128 << 20;  // a worker does not tell, and few cards have more
  const std::int64_t cache_bytes = platform.description.cpu ? this_machine().cache_bytes : card_cache_bytes;
  const std::int64_t bytes = work.least_memory_bytes > 4 * cache_bytes ? work.step_bytes : 0;
  return {static_cast<double>(work.step_flops) / step_time.count(),
          static_cast<double>(bytes) / step_time.count()};
}

Ceilings rates_implied(const Ceilings& other, std::int64_t other_threads, std::int64_t threads) {
  constexpr double repeatability = 0.9;
  // More threads reach at least the same, and fewer reach at least their share.
  const double share =
      repeatability * std::min(1.0, static_cast<double>(threads) / static_cast<double>(other_threads));
  return {share * other.flops_per_s, share * other.bytes_per_s};
}

std::string ceilings_name(const Settings& settings, const Platform& platform) {
  const std::int64_t ranks = settings.rank_count();
  return fmt::format("{} ceilings of {}{}", name_of(settings.precision),
                     ranks > 1 ? fmt::format("{} ranks of ", ranks) : "", platform.name(ranks));
}

}  // namespace dnnsweep
