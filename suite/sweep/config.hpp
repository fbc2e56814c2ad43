// A config, read and expanded to its cases.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "models/case.hpp"
#include "suite/io/quantity.hpp"

namespace dnnsweep {

/// The settings under `measure`.
struct Method {
  int rounds = 3;
  int repeats = 5;
  Seconds warmup{0.1};
  Seconds sample_time{0.02};
  Seconds timeout{600};
  Seconds latency{0};  // of single steps, over all rounds

  bool operator==(const Method&) const = default;
};

struct Config {
  std::string name;  // `name`, or else the file's stem
  // Each NAME or LABEL=PATH.
  std::vector<std::string> backends;
  // Which backends an empty list stands for. They follow from all the cases, so all shards have the same.
  bool needs_native = true;
  bool needs_torch = false;
  std::vector<int> threads;  // empty: the physical cores that this process may use
  std::vector<int> cores;    // the logical CPUs to pin to; empty: chosen from those allowed
  std::string device;        // see Placement::device; or several with commas, or "all"
  bool each_device = false;  // every case on each of those, and not on one of them
  std::string launcher;      // the shell command that starts {ranks} ranks; empty: MPI's own, on this host
  int hosts = 1;             // over which the launcher spreads the ranks
  Method method;
  std::vector<Case> cases;         // complete and distinct, in the config's order; each builds a graph
  std::vector<std::string> notes;  // for the user: cases that were left out, and numbers that may be misread
  std::multimap<std::string, std::filesystem::path> shape_files;  // see ShapeReader::files()
};

/// Reads a file or, if there is none of that name, a preset. Each override is KEY=VALUE, as given to --set.
/// Throws InputError.
Config load_config(const std::string& file_or_preset, const std::vector<std::string>& overrides = {});

}  // namespace dnnsweep
