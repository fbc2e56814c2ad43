// The sbatch options of the two jobs of a sweep.
#pragma once

#include "suite/slurm/job.hpp"
#include "suite/sweep/config.hpp"

namespace dnnsweep {

/// The options as typed. An empty one keeps the cluster's default.
struct SlurmRequest {
  std::string partition;
  std::string account;
  std::string gpus;
  std::string time;
  int nodes = 1;
  bool shared = false;
  Words measure_options;
  Words merge_options;
};

/// The value of `run --launcher` in a job; empty where the ranks share a node, and so need none.
std::string job_launcher(const SlurmRequest& slurm);

/// The user's options come last, and so override ours. Throws InputError for one that is not a long option.
Words measuring_options(const SlurmRequest& slurm, const Config& config);
Words merging_options(const SlurmRequest& slurm);

}  // namespace dnnsweep
