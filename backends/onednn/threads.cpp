#include "backends/onednn/threads.hpp"

#include <omp.h>

#include <atomic>
#include <bit>
#include <utility>

#include "backends/onednn/host.hpp"
#include "backends/onednn/placement.hpp"

namespace dnnsweep::onednn {
namespace {

int all_threads() {
  static const int count = omp_get_max_threads();
  return count;
}

int& limit() {
  static int threads = all_threads();
  return threads;
}

std::atomic<std::int64_t>& claims_on(int thread) {
  struct alignas(128) Line {  // processors fetch cache lines in pairs
    std::atomic<std::int64_t> claims;
  };
  static std::vector<Line> lines(all_threads());
  return lines[thread].claims;
}

}  // namespace

void Thread::reset_claims() const {
  claims_on(index).store(0, std::memory_order_relaxed);
  barrier();
}

std::int64_t Thread::claim() const { return claims_on(index).fetch_add(1, std::memory_order_relaxed); }

void Thread::barrier() const {
  if (count > 1) {
#pragma omp barrier
  }
}

int thread_count() { return limit(); }

// A power of two changes the size of OpenMP's team less often. GCC's runtime would end the spare threads, and
// start them again for the next loop, so there a loop uses one thread or all.
int threads_for(std::int64_t elements, std::int64_t multiply_adds) {
  constexpr std::int64_t elements_each = 1 << 15;
  constexpr std::int64_t multiply_adds_each = 1 << 19;
  static const bool any_count = runtime_keeps_spare_threads();
  const std::int64_t wanted = std::max(elements / elements_each, multiply_adds / multiply_adds_each);
  if (wanted < 2) return 1;
  if (wanted >= thread_count() || !any_count) return thread_count();
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(wanted)));
}

ThreadLimit::ThreadLimit(int threads) : before_(std::exchange(limit(), threads)) {
  omp_set_num_threads(threads);
}

ThreadLimit::~ThreadLimit() { omp_set_num_threads(limit() = before_); }

void run_loop(std::int64_t elements, const Loop& loop) {
  const int threads = threads_for(elements);
  if (threads == 1) return loop({});
#pragma omp parallel num_threads(threads)
  loop({omp_get_thread_num(), omp_get_num_threads()});
}

Vectors widest_vectors() {
  if (has_isa(dnnl::cpu_isa::avx512_core)) return Vectors::avx512;
  return has_isa(dnnl::cpu_isa::avx2) ? Vectors::avx2 : Vectors::sse;
}

}  // namespace dnnsweep::onednn
