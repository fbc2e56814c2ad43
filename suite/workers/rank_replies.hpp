// The replies of all ranks to one request, combined into what one worker would have replied.
#pragma once

#include <span>

#include "backends/worker/json.hpp"
#include "suite/workers/worker.hpp"

namespace dnnsweep {

/// The ranks' own replies within rank 0's. Throws as parse_reply() does, naming the first rank that failed.
std::vector<Json> split_replies(const Json& reply);

/// From the replies to `describe`. Throws `unsupported` if a rank cannot run, and `failed` if the ranks
/// differ in their device or library.
RankPlaces locate_ranks(std::span<const Json> replies);

/// The largest memory, all notes, and rank 0's kernels and choices.
Loaded combined(std::span<const Loaded> ranks);
/// The slowest rank's time and readings, and the energy of all.
Sample combined(std::span<const Sample> ranks);
/// These are summed.
Reading combined(std::span<const Reading> ranks);
Ceilings combined(std::span<const Ceilings> ranks);

}  // namespace dnnsweep
