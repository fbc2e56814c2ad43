// The order of a sweep's rounds: cases are interleaved within time windows, and within a budget.
#pragma once

#include <functional>
#include <span>

#include "suite/io/warn.hpp"
#include "suite/measure/progress.hpp"
#include "suite/results/row.hpp"
#include "suite/workers/platform.hpp"

namespace dnnsweep {

/// The columns that name a run.
struct RunLabels {
  std::string sweep = {};
  std::string shard = {};
  std::optional<std::int64_t> sweep_cases = {};  // in all shards together
  std::string tags = {};
  std::string run_id = {};  // empty: a new one
  std::optional<double> price_per_hour = {};
};

struct MeasureOptions {
  Method method = {};
  RunLabels labels = {};
  /// Whether rows get the device's ceilings, which takes seconds for each platform and precision.
  bool ceilings = true;
  /// The time within which a case's rounds are spread among those of others.
  Seconds window{60};
  /// Cases that would end after this are skipped, and get no row.
  std::optional<Seconds> budget = {};
  /// Which pairs to measure; all of them if unset.
  std::function<bool(const Case&, const Platform&)> wanted = {};
  /// Called before each round, and before the ceilings are measured.
  std::function<void(const Progress&)> on_progress = {};
  /// Receives problems that no row records.
  Warn on_warning = {};
};

/// Throws InputError if a platform only simulates its device.
void refuse_simulated(std::span<const Platform> platforms);

/// Measures the cases, in their order, on platforms that alternate within each round, and passes each row to
/// `on_row` as soon as it is finished. A case that fails is a row like any other. Throws InputError, before
/// measuring, for a simulated platform; what `on_row` throws ends the sweep.
void measure(std::span<const Case> cases, std::span<const Platform> platforms, const MeasureOptions& options,
             const std::function<void(Row)>& on_row);

}  // namespace dnnsweep
