#include "backends/cudnn/kernels/checksum.hpp"

#include "backends/cudnn/lowering.hpp"

namespace dnnsweep::cudnn {

void GpuLowering::emit_checksum(Phase phase, TensorId logits, LogitIndices indices) {
  constexpr Index least_logits_per_sum = 1024, most_sums_per_number = 1024;  // at most 128 KiB
  const Tensor& tensor = graph()[logits];
  const Index count = checksum_size * std::clamp<Index>(tensor.size() / checksum_size / least_logits_per_sum,
                                                        1, most_sums_per_number);
  const Buffer sums = checksum_parts_.emplace_back(program().allocate(count * sizeof(double)));
  emit_zeroing(Phase::setup, sums);  // places it with the weights, where it splits no reusable memory
  launch_in<ChecksumSums>(phase, value(logits), tensor.size(), storage_order(tensor), indices,
                          static_cast<std::uint64_t>(settings().seed), sums, count / checksum_size);
}

Checksum GpuLowering::checksum() const {
  Checksum total(checksum_size);
  for (const Buffer& part : checksum_parts_) {
    const auto sums = device_.download<double>(part.data(), part.bytes() / Index{sizeof(double)});
    for (std::size_t t = 0; t < sums.size(); ++t) total[t % checksum_size] += sums[t];
  }
  return total;
}

}  // namespace dnnsweep::cudnn
