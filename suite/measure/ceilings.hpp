// A platform's roofline ceilings: peak FLOP/s and memory bandwidth.
#pragma once

#include <map>
#include <optional>

#include "suite/io/warn.hpp"
#include "suite/workers/worker_pool.hpp"

namespace dnnsweep {

/// Measuring takes seconds, so the ceilings are kept for each precision and number of ranks.
class CeilingsCache {
 public:
  /// True until the first attempt. A step that ran at more than the peak suggests that the peak was measured
  /// under interference, so it causes one more attempt.
  bool needs_measuring(const Settings& settings, double step_flops_per_s) const;

  /// Keeps the highest peak of all attempts. Warns if the ceilings stay unknown, unless the backend answers
  /// `unsupported`.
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
