// Rows from any number of files, arranged for analysis: by platform, and by family and mode.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "suite/analysis/variants.hpp"

namespace dnnsweep::analysis {

/// Whether the row has a speed to analyse.
inline bool is_timed(const Row& row) { return row.status == Status::ok && row.step_ms > 0; }

/// A platform's newest row for each workload, by the workload's index in its group.
using Newest = std::map<std::size_t, const Row*>;

struct Observation {
  std::size_t platform = 0;
  std::size_t workload = 0;
  const Row* row = nullptr;
};

/// One family in one mode. The real-world models together count as one family.
struct Group {
  std::string_view family;
  Mode mode = Mode::train;
  std::vector<Case> workloads = {};           // cases without their precision, which is the platform's
  std::map<std::size_t, Newest> newest = {};  // by platform
  std::vector<Observation> history = {};      // every row, oldest first

  /// Such as "fc training".
  std::string title() const;
};

inline constexpr std::string_view real_world_family = "real-world";

/// It points into the files, which must outlive it.
struct Study {
  std::vector<PlatformVariant> platforms;  // an index named `platform` refers to this list
  std::vector<Group> groups;
};

Study arrange(std::span<const ResultFile> files, std::span<const Split> splits = {});

}  // namespace dnnsweep::analysis
