#include "backends/onednn/reductions.hpp"

#include "backends/onednn/lowering.hpp"
#include "backends/worker/communicator.hpp"

namespace dnnsweep::onednn {
namespace {

/// A gradient of this many values is a message of its own, as copying it would cost more than that.
constexpr std::int64_t least_unpacked_count = 1 << 15;

}  // namespace

Reductions::Reductions(CpuLowering& cpu, Updates& updates)
    : cpu_(cpu), updates_(updates), bucket_(cpu.graph()) {}

void Reductions::add(std::span<const Weights> parameters) {
  for (const Weights& weights : parameters) bucket_.add(weights, weights.master.bytes());
  if (bucket_.full()) start_bucket();
}

/// Emits the copy of their gradients into one buffer, from which the update then reads them.
Buffer Reductions::packed(std::span<Weights* const> parameters) {
  std::int64_t count = 0;
  for (const Weights* weights : parameters) count += weights->count();
  const Buffer message = cpu_.allocate_floats(count);
  std::vector<Buffer> uses{message};
  std::vector<std::pair<Buffer, Buffer>> copies;
  std::int64_t offset = 0;
  for (Weights* weights : parameters) {
    const Buffer place = message.slice(offset, weights->master.bytes());
    offset += place.bytes();
    uses.push_back(weights->gradient);
    copies.emplace_back(std::exchange(weights->gradient, place), place);
  }
  cpu_.emit_shared(Phase::compute, Direction::reduce, "dnnsweep:pack", uses,
                   CpuLowering::parallel(count, [copies](Thread thread) {
                     for (const auto& [from, to] : copies) {
                       const Range mine = thread.share(to.bytes() / 4, line_floats);
                       std::copy_n(from.data<float>() + mine.begin, mine.size(),
                                   to.data<float>() + mine.begin);
                     }
                   }));
  return message;
}

void Reductions::start_bucket() {
  Started bucket{bucket_.take(), {}};
  std::vector<Weights*> small;
  for (Weights& weights : bucket.parameters) {
    if (weights.count() < least_unpacked_count) {
      small.push_back(&weights);
    } else {
      bucket.messages.push_back(weights.gradient.slice(0, weights.master.bytes()));
    }
  }
  if (!small.empty()) bucket.messages.push_back(packed(small));
  if (bucket.messages.empty()) return;
  cpu_.emit_shared(Phase::reduce, Direction::reduce, "mpi:allreduce", bucket.messages,
                   [messages = bucket.messages] {
                     for (const Buffer& each : messages)
                       communicator().start_sum(std::span(each.data<float>(), each.bytes() / 4));
                   });
  started_.push_back(std::move(bucket));
}

void Reductions::finish() {
  start_bucket();
  for (const auto& [parameters, messages] : started_) {
    cpu_.emit_shared(Phase::reduce, Direction::reduce, "mpi:wait", messages, [count = messages.size()] {
      for (std::size_t i = 0; i < count; ++i) communicator().wait_for_sum();
    });
    updates_.add(parameters);
  }
}

}  // namespace dnnsweep::onednn
