#pragma once

#include <cstdint>

namespace dnnsweep {

/// The number at `index` in a seeded shuffle of 0 to size - 1. It takes no memory, and is the same on every
/// machine and in every release, because shards and repeated runs must draw the same sample.
std::int64_t shuffled(std::int64_t index, std::int64_t size, std::int64_t seed);

}  // namespace dnnsweep
