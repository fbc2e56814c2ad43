// The `run` command: a sweep, measured into a results file.
#pragma once

#include <filesystem>

#include "suite/cli/request.hpp"

namespace dnnsweep {

struct RunRequest {
  SweepRequest sweep;
  std::string output;  // empty: a new file under results/
  std::vector<std::string> tags;
  std::string budget;
  bool resume = false;
  bool retry_failed = false;  // implies `resume`
  bool overwrite = false;
};

/// Whether the file that was named ends up with an `ok` row and no failure. Bad input throws InputError
/// before the file is touched.
bool run_sweep(const RunRequest& request);

/// The files that a request reads: its config, and the programs and libraries that it or the config names.
std::vector<std::string> input_files(const SweepRequest& request, const Config& config = {});

/// The values of --tag as the `tags` column. Throws InputError.
std::string join_tags(const std::vector<std::string>& tags);

/// Makes an empty file in results/ with a name that no other run has, even one that starts in the same
/// second.
std::filesystem::path new_results_path(std::string sweep_name);

}  // namespace dnnsweep
