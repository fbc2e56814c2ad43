// The verdict on a case that was measured again, which has enough rounds to average the fastest of them.
#pragma once

#include "suite/compare/statistic.hpp"

namespace dnnsweep {

struct Retrial {
  BothSides rounds;                 // NEW's last run has the new ones
  std::vector<BothSides> controls;  // unchanged cases, measured in the same rounds on both sides
  double lasting_noise = 0;         // see Level; of both sides together
  double drifted = 0;               // see Changes; controls take its place
  /// Set if something differs that may slow all cases, the controls too. The case is then also judged alone,
  /// allowing for this much drift, as a logarithm.
  std::optional<double> drift_if_alone = {};
  std::size_t cases = 1;  // in the whole comparison
};

/// `speedup` is that of the fast ends. The case stays `suspect` while more rounds may prove it slower, and is
/// `slower` only if both its fast end and the mean of its fastest rounds are beyond the threshold.
Change judge_again(const Retrial& retrial, double speedup, double threshold);

}  // namespace dnnsweep
