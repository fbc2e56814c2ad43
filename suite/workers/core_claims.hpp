// Reserving cores, so that concurrent runs on one host use different ones.
#pragma once

#include <string>
#include <vector>

#include "suite/workers/machine.hpp"

namespace dnnsweep {

struct ClaimedCores {
  std::vector<int> cpus;
  std::string warning;  // empty unless another run has claimed some of them, or they are busy
};

/// Chooses `count` CPUs, which this process claims until it ends: the first of `named` if there are any, or
/// else the first free ones, with physical cores before their siblings. Later calls start with the same CPUs.
/// It waits for a fraction of a second at most. Throws InputError as place() does.
ClaimedCores claim_cores(int count, const std::vector<int>& named, const Machine& machine = this_machine());

}  // namespace dnnsweep
