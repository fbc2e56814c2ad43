#include "models/graph/checksum.hpp"

#include <algorithm>
#include <cmath>

namespace dnnsweep {

double checksum_distance(const Checksum& a, const Checksum& b) {
  if (a.size() != checksum_size || b.size() != checksum_size) return NAN;
  double norm_a = 0, norm_b = 0, difference = 0;
  for (int j = 0; j < checksum_size; ++j) {
    if (!std::isfinite(a[j]) || !std::isfinite(b[j])) return NAN;
    norm_a = std::hypot(norm_a, a[j]);
    norm_b = std::hypot(norm_b, b[j]);
    difference = std::hypot(difference, a[j] - b[j]);
  }
  return difference == 0 ? 0 : difference / std::max(norm_a, norm_b);
}

}  // namespace dnnsweep
