// Each machine of a fleet against the median of those with the same backend and device.
#pragma once

#include "suite/compare/comparison.hpp"

namespace dnnsweep {

struct MemberFinding {
  std::string host;  // or the file, where the rows do not tell the members apart
  std::string card = {};
  std::string platform = {};
  Verdict verdict = Verdict::inconclusive;
  std::optional<double> speedup = {};  // the geometric mean, over its cases, against the median member
  std::size_t cases = 0;
  std::string worst_case = {};
  std::optional<double> worst_speedup = {};
  std::string note = {};
};

/// The worst first. Of a member's rows of one case, the newest counts. A file without rows is a member that
/// is `missing`.
std::vector<MemberFinding> compare_fleet(const Side& files, const Criteria& criteria = {});

}  // namespace dnnsweep
