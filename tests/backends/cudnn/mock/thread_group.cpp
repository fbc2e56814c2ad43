#include "tests/backends/cudnn/mock/thread_group.hpp"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "tests/backends/cudnn/mock/refusal.hpp"

namespace dnnsweep::mock {
namespace {

constexpr int largest_group = 4;

struct Fiber {
  ucontext_t context;
  std::array<char, 1 << 17> stack;
  bool waiting;
};

// The state of the one group that runs at a time.
std::array<Fiber, largest_group> fibers;
ucontext_t scheduler;
std::array<float, largest_group> given, gathered;
std::function<void(int)> run_rank;

void start(int rank) { run_rank(rank); }

void prepare(int rank) {
  Fiber& fiber = fibers.at(rank);
  getcontext(&fiber.context);
  fiber.context.uc_stack = {.ss_sp = fiber.stack.data(), .ss_flags = 0, .ss_size = fiber.stack.size()};
  fiber.context.uc_link = &scheduler;
  makecontext(&fiber.context, reinterpret_cast<void (*)()>(start), 1, rank);
}

/// Returns whether the thread stopped to wait, and not because it was done.
bool resume(int rank) {
  fibers[rank].waiting = false;
  swapcontext(&scheduler, &fibers[rank].context);
  return fibers[rank].waiting;
}

}  // namespace

void ThreadGroup::run(int size, const std::function<void(const ThreadGroup&)>& thread) {
  run_rank = [&](int rank) { thread({rank, size}); };
  for (int rank = 0; rank < size; ++rank) prepare(rank);
  for (int waiting = size; waiting > 0; gathered = given) {
    waiting = 0;
    for (int rank = 0; rank < size; ++rank) waiting += resume(rank) ? 1 : 0;
    require(waiting == 0 || waiting == size, "only some threads of a group take part in a reduction");
  }
}

std::span<const float> ThreadGroup::gather(float value) const {
  given[rank] = value;
  fibers[rank].waiting = true;
  swapcontext(&fibers[rank].context, &scheduler);
  return std::span(gathered).first(size);
}

float ThreadGroup::sum(float value) const {
  if (size == 1) return value;
  const auto all = gather(value);
  return std::accumulate(all.begin(), all.end(), 0.0F);
}

float ThreadGroup::max(float value) const { return size == 1 ? value : std::ranges::max(gather(value)); }

}  // namespace dnnsweep::mock
