// One round of a case in one worker: load, fingerprint, warm-up, samples.
#pragma once

#include <optional>
#include <vector>

#include "suite/measure/samples.hpp"
#include "suite/workers/platform.hpp"

namespace dnnsweep {

/// A step that takes longer needs no other warm-up than the fingerprint, and is sampled once a round.
inline constexpr Seconds long_step{1};

/// Evidence of what was computed.
struct Fingerprint {
  double loss = 0;                        // of step 1
  std::optional<double> grad_norm = {};   // of step 1, in training
  std::optional<double> loss_after = {};  // of step 3, in training
  Checksum checksum = {};                 // of step 1
  Seconds step_time{};                    // in its last run

  bool finite() const;
};

/// For a model that has just been loaded.
Fingerprint take_fingerprint(Worker& worker, const Settings& settings);

/// Throws CaseError with `out_of_memory` if that much cannot fit. Otherwise gives the options that tell the
/// worker what it may take.
LoadOptions claim_memory(const Platform& platform, std::int64_t least_bytes);

/// What a case's first round finds, and the later ones keep to.
struct Pace {
  std::int64_t steps_per_sample = 1;
  bool long_steps = false;
  Seconds step_time{};
  std::string clock_note = {};  // once there is one, the worker's clock is not checked again
};

/// Warms up, and finds how many steps fill a sample. Neither outlasts its time on the suite's clock by much,
/// whatever the worker reports.
Pace warm_up_and_find_pace(Worker& worker, const Method& method);

struct Round {
  Loaded loaded = {};
  Fingerprint fingerprint = {};
  Pace pace = {};
  std::vector<Timing> samples = {};  // none if the fingerprint is not finite
  bool overflowed_later = false;
};

Round measure_round(Worker& worker, const Graph& graph, const LoadOptions& options, const Method& method,
                    std::optional<Pace> pace);

}  // namespace dnnsweep
