// Feeding on a CPU: each step copies one of the host's batches, and converts it if its layout or type
// differs.
#include <cstring>

#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {

void CpuLowering::emit_feed(std::span<const TensorId> tensors) {
  if (settings().feed == Feed::overlapped)
    throw CaseError(Status::unsupported, "a CPU has no copy engine to overlap with; use feed: serial");
  for (const TensorId id : tensors) {
    const std::int64_t size = graph()[id].size();
    const Buffer batches = allocate_floats(product({size, host_batch_count}));
    emit_in(Phase::setup, "dnnsweep:seed", {batches}, [=, this] {
      for (int number = 0; number < host_batch_count; ++number)
        fill_host_batch(graph(), id, number, batches.data<float>() + number * size);
    });

    const Buffer stored = value(id);
    const bool converts = graph()[id].role != Role::indices && layout(id) != row_major(shape(id));
    const Buffer copied = converts ? allocate_floats(size) : stored;
    if (converts)
      emit_in(Phase::setup, "dnnsweep:fill", {copied}, filling(copied, 0));  // keeps it between steps
    const Loop copy = [=, this](Thread thread) {
      const Range mine = thread.share(size, line_floats);
      const float* batch = batches.data<float>() + batches_fed_ % host_batch_count * size;
      std::memcpy(copied.data<float>() + mine.begin, batch + mine.begin, mine.size() * sizeof(float));
    };
    emit_shared(Phase::feed, Direction::feed, "dnnsweep:feed", {batches, copied},
                [=, this, last = id == tensors.back()] {
                  run_loop(size, copy);
                  if (last) ++batches_fed_;
                });
    if (!converts) continue;
    const Step step =
        step_of(reorder(row_major(shape(id)), layout(id)), {{DNNL_ARG_FROM, copied}, {DNNL_ARG_TO, stored}});
    emit_shared(Phase::update, Direction::feed, step.label.kernel, step.uses, step.run);
  }
}

}  // namespace dnnsweep::onednn
