// A sweep as two Slurm jobs: an array that measures the shards, and one that merges them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace dnnsweep {

using Words = std::vector<std::string>;

struct Job {
  std::string name;  // of its script and its log
  Words options;     // for sbatch, each as --NAME or --NAME=VALUE
  std::string script;
};

/// All paths are absolute, and the same on every node.
struct ClusterSweep {
  std::string name;
  std::string contents;  // one line that identifies the cases and the number of shards
  int shards = 1;
  std::filesystem::path program;
  std::filesystem::path working_folder;  // the base of the user's relative paths
  std::filesystem::path job_folder;      // the scripts, the logs and the shards
  std::filesystem::path output;
  Words run_arguments;
  Words merge_arguments;
};

/// The options follow our own, and so override them. Throws InputError where a script cannot hold one.
Job measuring_job(const ClusterSweep& sweep, const Words& options);
Job merging_job(const ClusterSweep& sweep, const Words& options);

/// The words as a shell command in which none has a special meaning.
std::string shell_command(const Words& words);

}  // namespace dnnsweep
