#include "suite/sweep/shuffle.hpp"

#include <bit>
#include <utility>

#include "models/graph/seeded.hpp"

namespace dnnsweep {

// A Feistel network permutes the integers of an even bit width. Applying it again until the result is
// below `size` (cycle walking) gives a permutation of 0 to size - 1.
std::int64_t shuffled(std::int64_t index, std::int64_t size, std::int64_t seed) {
  constexpr int rounds = 8;
  const auto half = (std::bit_width(static_cast<std::uint64_t>(size)) + 1) / 2;
  const std::uint64_t mask = (std::uint64_t{1} << half) - 1;
  const std::uint64_t key = mix(seed);
  std::uint64_t number = index;
  do {
    std::uint64_t left = number >> half;
    std::uint64_t right = number & mask;
    for (int round = 0; round < rounds; ++round) {
      left = std::exchange(right, left ^ (mix(key + right * rounds + round) & mask));
    }
    number = left << half | right;
  } while (number >= static_cast<std::uint64_t>(size));
  return static_cast<std::int64_t>(number);
}

}  // namespace dnnsweep
