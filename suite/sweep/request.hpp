// The sweep that a command line asks for, and the arguments that several commands read.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "suite/sweep/config.hpp"

namespace dnnsweep {

/// The options as typed. An empty one keeps the config's value.
struct PlatformRequest {
  std::vector<std::string> backends;
  std::vector<int> threads;
  std::string device;
  bool each_device = false;
  std::string launcher;
  int hosts = 0;

  void apply_to(Config& config) const;
};

struct SweepRequest {
  std::string config = {};  // a file or a preset; empty: the default preset
  std::vector<std::string> overrides = {};
  std::vector<std::string> case_ids = {};  // instead of the config's cases
  std::string shard = {};
  PlatformRequest platforms = {};
};

/// What `run` and `submit` share.
struct RunRequest {
  SweepRequest sweep;
  std::string output;  // empty: a new file under results/
  std::vector<std::string> tags;
  std::string price;
  bool resume = false;
  bool retry_failed = false;
  bool overwrite = false;

  bool resumes() const { return resume || retry_failed; }
};

/// The config with all of the request applied but its shard. Throws InputError.
Config requested_config(const SweepRequest& request);

/// Reads the value of --case. Throws InputError.
Case parse_case_id(const std::string& id);
/// Also checks that the case can be built.
Case parse_case(const std::string& id);

/// The files that a request reads: its config, and the programs and libraries that it or the config names.
std::vector<std::string> input_files(const SweepRequest& request, const Config& config = {});

/// The values of --tag as the `tags` column. Throws InputError.
std::string join_tags(const std::vector<std::string>& tags);

/// Creates an empty file in results/ with a name that no other run has, even one that starts in the same
/// second.
std::filesystem::path new_results_path(std::string sweep_name);

}  // namespace dnnsweep
