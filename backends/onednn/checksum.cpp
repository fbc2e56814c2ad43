// The checksum of the logits. Its partial sums are outside the arena, so it adds nothing to `memory_bytes`.
#include <ranges>

#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {

void CpuLowering::emit_checksum(Phase phase, TensorId logits, LogitIndices indices) {
  // As stored, an image has a row of channels for each pixel. Any other tensor has one pixel.
  const Shape& sizes = shape(logits);
  const std::int64_t pixels = sizes.size() == 4 ? sizes[2] * sizes[3] : 1;
  const std::int64_t channels = sizes.size() == 4 ? sizes[1] : sizes.back();
  const std::int64_t size = graph()[logits].size();
  const Buffer buffer = value(logits);
  auto* of_threads = checksum_parts_.emplace_back(thread_count()).data();
  const auto add_up = [=, seed = settings().seed]<class T>(Thread thread) {
    const Range mine = thread.share(size / channels);
    ChecksumPart sums{};
    for (std::int64_t row = mine.begin; row < mine.end; ++row) {
      const T* values = buffer.data<T>() + row * channels;
      std::uint64_t i = indices(row / pixels * channels * pixels + row % pixels);
      for (std::int64_t channel = 0; channel < channels; ++channel, i += pixels)
        sums[i % checksum_size] += checksum_sign(seed, i) * static_cast<double>(load(values[channel]));
    }
    of_threads[thread.index] = sums;
  };
  emit_in(phase, "dnnsweep:checksum", {buffer}, parallel(size, vectorised(settings().precision, add_up)));
}

Checksum CpuLowering::checksum() const {
  Checksum total(checksum_size);
  for (const ChecksumPart& part : std::views::join(checksum_parts_)) {
    for (int j = 0; j < checksum_size; ++j) total[j] += part[j];
  }
  return total;
}

}  // namespace dnnsweep::onednn
