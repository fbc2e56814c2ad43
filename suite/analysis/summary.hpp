// Counts and statistics of a platform's newest rows, over all groups.
#pragma once

#include "suite/analysis/study.hpp"

namespace dnnsweep::analysis {

struct PlatformSummary {
  std::size_t timed = 0;
  std::vector<const Row*> untimed = {};
  std::vector<const Row*> with_message = {};  // the timed rows that have a message
  std::size_t superseded = 0;                 // older rows of a case that was measured again
  std::vector<double> utilisations = {};      // of the timed rows that have one
  std::size_t memory_bound = 0;               // of those
  const Row* best_utilised = nullptr;         // the one with the highest
  const Row* latest = nullptr;                // the row whose ceilings are shown for the platform
};

PlatformSummary summarise_platform(const Study& study, std::size_t platform);

}  // namespace dnnsweep::analysis
