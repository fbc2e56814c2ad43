// Saving a sweep's two jobs in their folder, and queueing them.
#pragma once

#include "suite/slurm/sbatch_options.hpp"
#include "suite/sweep/request.hpp"

namespace dnnsweep {

struct SubmitRequest : RunRequest {
  int shards = 8;  // at most; there is never an empty one
  SlurmRequest slurm;
};

struct QueuedJob {
  std::string id;
  std::string cluster;  // empty for the local one
};

struct Submission {
  /// Writes nothing. Throws InputError for what a script cannot hold.
  Submission(const SubmitRequest& request, const Config& config, const std::filesystem::path& output);

  ClusterSweep sweep;
  Job measuring;
  Job merging;
};

/// Saves the scripts and the config, and queues the job array. If it cannot be queued, the new files are
/// removed, so that the same command can be run again.
QueuedJob start_measuring(const SubmitRequest& request, const Config& config, const Submission& submission);
QueuedJob start_merging(const Submission& submission, const QueuedJob& array);

}  // namespace dnnsweep
