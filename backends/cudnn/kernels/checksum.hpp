// The checksum of the logits, as partial sums in double precision that the host adds up.
#pragma once

#include "backends/cudnn/kernels/seed.hpp"
#include "models/graph/checksum.hpp"

namespace dnnsweep::cudnn {

/// Sum t is over the logits whose index in the checksum is t modulo `sum_count`, a multiple of the checksum's
/// size. So it belongs to number t modulo that size.
struct ChecksumSums {
  static constexpr auto name = "checksum";
  Values logits;
  Index size = 0;
  StorageOrder order;
  Index first = 0;  // the index of this tensor's first logit
  std::uint64_t seed = 0;
  double* sums = nullptr;
  Index sum_count = checksum_size;

  Index count() const { return sum_count; }
  DNNSWEEP_DEVICE void operator()(Index t) const {
    double sum = 0;
    for (Index i = (t + sum_count - first % sum_count) % sum_count; i < size; i += sum_count)
      sum += checksum_sign(seed, first + i) * static_cast<double>(logits[order.stored(i)]);
    sums[t] = sum;
  }
};

}  // namespace dnnsweep::cudnn
