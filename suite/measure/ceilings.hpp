// A platform's roofline ceilings: peak FLOP/s and memory bandwidth.
#pragma once

#include <map>
#include <optional>

#include "models/graph/work.hpp"
#include "suite/io/warn.hpp"
#include "suite/workers/worker_pool.hpp"

namespace dnnsweep {

/// Measuring takes seconds, so the ceilings are kept for each precision and number of ranks.
class CeilingsCache {
 public:
  /// True until the first attempt. A ceiling below a rate that the device is known to have `reached` was
  /// probably measured under interference, so it causes up to two more attempts.
  bool needs_measuring(const Settings& settings, const Ceilings& reached) const;

  /// Keeps the highest peak and bandwidth of all attempts, as interference only ever lowers them. Warns if
  /// the ceilings stay unknown, unless the backend answers `unsupported`.
  void measure(WorkerPool& workers, const Settings& settings, const Warn& warn);

  std::optional<Ceilings> get(const Settings& settings) const;

 private:
  struct Entry {
    std::optional<Ceilings> best;
    int attempts = 0;
  };

  static std::pair<Precision, std::int64_t> key_of(const Settings& settings) {
    return {settings.precision, settings.rank_count()};
  }

  std::map<std::pair<Precision, std::int64_t>, Entry> entries_;
};

/// The rates of a step. Its bytes count only if the case is far larger than the device's caches.
Ceilings rates_of_step(const Work& work, Seconds step_time, const Platform& platform);

/// What `threads` should reach at least, given the ceilings of another number of threads on the same CPU.
Ceilings rates_implied(const Ceilings& other, std::int64_t other_threads, std::int64_t threads);

/// "fp32 ceilings of onednn (2 threads)".
std::string ceilings_name(const Settings& settings, const Platform& platform);

/// Fills the ceilings' columns of a Row or a Profile.
template <class Record>
void record_ceilings(Record& record, const std::optional<Ceilings>& ceilings) {
  if (!ceilings) return;
  record.peak_gflops_per_s = ceilings->flops_per_s / 1e9;
  record.bandwidth_gb_per_s = ceilings->bytes_per_s / 1e9;
}

}  // namespace dnnsweep
