// The verdict on a case that was measured again, for which there are enough rounds to use all their ranks.
#pragma once

#include "suite/compare/statistic.hpp"

namespace dnnsweep {

/// How much the values of one sample exceed those of another.
struct Shift {
  double size = 0;
  double error = 0;  // the standard error
};

/// The median of all differences (Hodges and Lehmann). Neither sample may be empty.
Shift shift_between(std::span<const double> from, std::span<const double> to);

struct Retrial {
  BothSides rounds;                 // NEW's last run has the new ones
  std::vector<BothSides> controls;  // unchanged cases, measured in the same rounds on both sides
  double lasting_noise = 0;         // see Level; of both sides together
  double drifted = 0;               // see Changes; controls take its place
  std::size_t cases = 1;            // in the whole comparison
};

/// `speedup` is that of the fast ends. The case stays `suspect` until its rounds as a whole are within the
/// threshold, and is `slower` only if both they and the fast end are beyond it.
Change judge_again(const Retrial& retrial, double speedup, double threshold);

}  // namespace dnnsweep
