// The sweep that a command line asks for.
#pragma once

#include <string>
#include <vector>

#include "suite/sweep/config.hpp"

namespace dnnsweep {

/// As typed. What is left empty is for the config to say.
struct PlatformRequest {
  std::vector<std::string> backends;
  std::vector<int> threads;
  std::string device;

  void apply_to(Config& config) const;
};

struct SweepRequest {
  std::string config;  // a file or a preset; empty: the default preset
  std::vector<std::string> overrides;
  std::vector<std::string> case_ids;  // in place of the config's cases
  std::string shard;
  PlatformRequest platforms;
};

/// The config with all of the request applied. Prints its notes to standard error. Throws InputError.
Config resolve(const SweepRequest& request);

/// Reads the value of --case. Throws InputError.
Case parse_case(const std::string& id);

}  // namespace dnnsweep
