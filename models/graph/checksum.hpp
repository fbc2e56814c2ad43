// The checksum of a step's logits: evidence of what was computed, in any precision.
#pragma once

#include <cstdint>
#include <vector>

#include "models/graph/seeded.hpp"

namespace dnnsweep {

inline constexpr int checksum_size = 16;

/// Number j is the sum of checksum_sign(seed, i) x logit[i] over all i with i mod 16 = j. The logits are the
/// inputs of the loss nodes, in the order of the nodes and each in its logical row-major order. Empty where a
/// worker or a file has none.
using Checksum = std::vector<double>;

constexpr int checksum_sign(std::uint64_t seed, std::uint64_t index) {
  return seeded_bits(seed, std::uint64_t{1} << 32, index) < 1 << 23 ? 1 : -1;
}

/// |a - b| / max(|a|, |b|) in Euclidean norms: 1 against zeros, and about 1.4 against unrelated logits. NaN
/// if either is not `checksum_size` finite numbers.
double checksum_distance(const Checksum& a, const Checksum& b);

}  // namespace dnnsweep
