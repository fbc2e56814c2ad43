#include "backends/cudnn/feed.hpp"

#include "backends/cudnn/lowering.hpp"

namespace dnnsweep::cudnn {

int Feeder::step_forms() const { return staging_ ? host_batch_count : 1; }

void Feeder::copy(int batch) const {
  const void* pinned = pinned_;
  const auto* batches = static_cast<const std::byte*>(pinned);
  check(cudaMemcpyAsync(staging_.data(), batches + batch % host_batch_count * staging_.bytes(),
                        staging_.bytes(), cudaMemcpyHostToDevice, gpu_.device().stream));
}

void Feeder::emit(std::span<const TensorId> tensors) {
  const Graph& graph = gpu_.graph();
  Device& device = gpu_.device();
  const bool overlapped = graph.settings.feed == Feed::overlapped;
  staging_ = gpu_.program().allocate(feed_bytes(graph));
  gpu_.emit_in(Phase::setup, "seed", {staging_}, [=, this, &graph, &device] {
    pinned_ = {cudaHostAlloc, cudaFreeHost, static_cast<std::size_t>(host_batch_count * staging_.bytes()),
               unsigned{cudaHostAllocDefault}};
    void* pinned = pinned_;
    auto* next = static_cast<float*>(pinned);
    for (int number = 0; number < host_batch_count; ++number) {
      for (const TensorId id : fed_tensors(graph))
        fill_host_batch(graph, id, number, std::exchange(next, next + graph[id].size()));
    }
    if (!overlapped) return;
    device.fork(SideStream::feed, [this] { copy(0); });
    device.join(SideStream::feed);
  });

  if (!overlapped)
    gpu_.emit_shared(Phase::feed, Direction::feed, "copy_batch", {staging_}, [this] { copy(batch_); });
  Index first = 0;
  for (const TensorId id : tensors) {
    const Tensor& tensor = graph[id];
    const Array staged = Array{staging_}.slice(std::exchange(first, first + tensor.size()), tensor.size());
    const Buffer stored = gpu_.value(id);
    if (tensor.role != Role::indices) {
      gpu_.launch_shared<StoreInOrder>(Phase::update, Direction::feed, staged, stored, tensor.size(),
                                       storage_order(tensor));
      continue;
    }
    gpu_.emit_shared(Phase::update, Direction::feed, "copy_indices", {staged.buffer, stored}, [=, &device] {
      check(cudaMemcpyAsync(stored.data(), staged.buffer.data(), staged.buffer.bytes(),
                            cudaMemcpyDeviceToDevice, device.stream));
    });
  }
  if (!overlapped) return;
  gpu_.emit_shared(Phase::feed, Direction::feed, "copy_batch", {staging_},
                   [this, &device] { device.fork(SideStream::feed, [this] { copy(batch_ + 1); }); });
}

void Feeder::finish() {
  if (!staging_ || gpu_.settings().feed != Feed::overlapped) return;
  gpu_.emit_shared(Phase::feed, Direction::feed, "wait_for_batch", {staging_},
                   [this] { gpu_.device().join(SideStream::feed); });
}

}  // namespace dnnsweep::cudnn
