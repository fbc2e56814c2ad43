// What the two jobs of a sweep ask of Slurm.
#pragma once

#include "suite/cli/slurm_job.hpp"
#include "suite/sweep/config.hpp"

namespace dnnsweep {

/// As typed. What is left empty is for the cluster to say.
struct SlurmRequest {
  std::string partition;
  std::string account;
  std::string gpus;
  std::string time;
  bool shared = false;
  Words measure_options;
  Words merge_options;
};

/// The user's options come last, and so override ours. Throws InputError for one that is not a long option.
Words measuring_options(const SlurmRequest& slurm, const Config& config);
Words merging_options(const SlurmRequest& slurm);

}  // namespace dnnsweep
