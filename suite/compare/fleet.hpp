// Each host or card of a fleet against the median of those with the same backend and device.
#pragma once

#include "suite/compare/metric.hpp"
#include "suite/compare/sides.hpp"
#include "suite/compare/verdict.hpp"

namespace dnnsweep {

struct MemberFinding {
  std::string host;  // or the file, where the rows do not tell the members apart
  std::string card = {};
  std::string platform = {};
  Verdict verdict = Verdict::inconclusive;
  std::optional<double> speedup =
      {};  // the geometric mean, over its cases, of the median's time over its own
  std::size_t cases = 0;
  std::string worst_case = {};
  std::optional<double> worst_speedup = {};
  std::string note = {};

  bool fails_gate(bool strict) const {
    return verdict == Verdict::inconclusive ? strict : verdict != Verdict::same && verdict != Verdict::faster;
  }
};

/// The worst first. `threshold` is a fraction. Throws InputError if no two members have timed the same case.
std::vector<MemberFinding> compare_fleet(const Side& files, double threshold, Metric metric);

}  // namespace dnnsweep
