// The `submit` command: a sweep, handed to Slurm.
#pragma once

#include "suite/cli/request.hpp"
#include "suite/cli/sbatch_options.hpp"

namespace dnnsweep {

struct SubmitRequest {
  SweepRequest sweep;
  std::string output;  // empty: a new file under results/
  Words tags;
  int shards = 8;  // at most; there is never an empty one
  bool resume = false;
  bool retry_failed = false;
  bool dry_run = false;
  SlurmRequest slurm;

  bool resumes() const { return resume || retry_failed; }
};

/// Queues both jobs and prints their ids. Bad input throws InputError before anything is queued.
void submit_sweep(const SubmitRequest& request);

}  // namespace dnnsweep
