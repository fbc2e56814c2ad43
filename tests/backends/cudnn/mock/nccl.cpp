// NCCL's all-reduce, as work on a stream that sums over the ranks with MPI. nccl_library.cpp calls it.
#include <vector>

#include "backends/worker/communicator.hpp"
#include "tests/backends/cudnn/mock/memory.hpp"
#include "tests/backends/cudnn/mock/stream.hpp"
#include "tests/backends/cudnn/mock/switches.hpp"

using namespace dnnsweep::mock;

namespace {

void reduce(float* values, std::size_t count) {
  dnnsweep::Communicator& ranks = dnnsweep::communicator();
  std::vector<float> sums(values, values + count);  // MPI must not touch the device's memory
  ranks.start_sum(sums);
  ranks.wait_for_sum();
  const float factor = switches().mean_reduction ? 1 / static_cast<float>(ranks.size()) : 1;
  for (std::size_t i = 0; i < count; ++i) values[i] = factor * sums[i];
}

}  // namespace

/// `group` counts the groups so far. Forked work runs at its join, so the group that was enqueued last is
/// known by then.
extern "C" [[gnu::visibility("default")]] int dnnsweep_mock_all_reduce(float* values, std::size_t count,
                                                                       cudaStream_t stream, int group) {
  static int last_group = 0;
  last_group = group;
  return cuda_call([&] {
    Region{"the buffer", values, count * sizeof(float)}.check(sizeof(float));
    enqueue(stream, [=] {
      if (!switches().no_reduction && (!switches().skip_last_bucket || group != last_group))
        reduce(values, count);
    });
  });
}
