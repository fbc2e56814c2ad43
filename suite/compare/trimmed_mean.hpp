// The estimators for cases that were re-measured, which have enough rounds for a trimmed mean of log(time).
// `cases` are those of the whole comparison.
#pragma once

#include <span>
#include <vector>

#include "suite/compare/verdict.hpp"

namespace dnnsweep {

/// One case's time in each round.
struct Samples {
  std::vector<double> baseline;
  std::vector<double> candidate;
};

/// For two builds whose rounds were interleaved. A noisy neighbour slows both rounds of a pair, so their
/// ratio needs no quiet machine. The 20% trimmed mean drops the pairs in which it met one side only.
Effect paired_effect(const Samples& samples, std::size_t cases);

/// For sides that were measured apart: Yuen's test on the fastest fifth of each side's rounds, since a noisy
/// neighbour only adds time. The references were measured in the same rounds, and serve as a control
/// variate: their mean change times `sensitivity` is the drift, and what they share with the case in a round
/// adds nothing to the standard error.
Effect two_sample_effect(const Samples& samples, std::span<const Samples> references, double sensitivity,
                         std::size_t cases);

}  // namespace dnnsweep
