// One round of a case in one worker: load, fingerprint, warm-up, samples.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "suite/measure/warm_up.hpp"
#include "suite/results/row.hpp"
#include "suite/workers/worker_pool.hpp"

namespace dnnsweep {

/// The values by which a backend's computation is verified.
struct Fingerprint {
  double loss = 0;                        // of step 1
  std::optional<double> grad_norm = {};   // of step 1, in training
  std::optional<double> loss_after = {};  // of step 3, in training
  Checksum checksum = {};                 // of step 1
  Seconds step_time{};                    // in its last run

  bool finite() const;
};

/// Fills the fingerprint's columns with those of its values that are finite.
void record_fingerprint(Row& row, const Fingerprint& fingerprint);
/// A row for check_work().
Row fingerprint_row(const Case& spec, const Fingerprint& fingerprint);

/// For a model that has just been loaded. Throws CaseError if its ranks' weights then differ.
Fingerprint take_fingerprint(Worker& worker, const Settings& settings);

/// Throws CaseError with `out_of_memory` if that much cannot fit. Otherwise returns the options that tell the
/// worker how much memory it may use.
LoadOptions claim_memory(const Platform& platform, std::int64_t least_bytes);

struct Round {
  Loaded loaded = {};
  Fingerprint fingerprint = {};
  SamplePlan plan = {};
  std::vector<Timing> samples = {};  // none if the fingerprint is not finite
  bool overflowed_later = false;
  std::vector<double> single_steps_ms = {};
  std::optional<double> host_joules_per_step = {};       // in the first round only
  std::map<Portion, std::vector<Timing>> portions = {};  // samples of the parts of a step, taken last
  std::optional<RankPlaces> places = {};
};

/// The kernel choices and the sample plan are those of the case's `earlier` rounds, if there are any. Throws
/// CaseError with `failed` if the result differs from theirs, or if the worker's times cannot be believed.
Round measure_round(Worker& worker, const Case& spec, const Graph& graph, LoadOptions options,
                    const Method& method, std::span<const Round> earlier);

}  // namespace dnnsweep
