#include "backends/onednn/threads.hpp"

#include <omp.h>

#include <atomic>

#include "backends/onednn/host.hpp"

namespace dnnsweep::onednn {
namespace {

std::atomic<std::int64_t>& claims_on(int thread) {
  struct alignas(128) Line {  // processors fetch cache lines in pairs
    std::atomic<std::int64_t> claims;
  };
  static std::vector<Line> lines(thread_count());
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

int thread_count() {
  static const int count = omp_get_max_threads();
  return count;
}

int task_count() { return thread_count() == 1 ? 1 : 4 * thread_count(); }

// A loop uses one thread or all. With any other count, OpenMP would end the spare threads and restart them
// for the next loop.
void run_loop(std::int64_t elements, const Loop& loop) {
  constexpr std::int64_t least_shared_elements = 16384;
  if (elements < least_shared_elements || thread_count() == 1) return loop({});
#pragma omp parallel
  loop({omp_get_thread_num(), omp_get_num_threads()});
}

Vectors widest_vectors() {
  if (has_isa(dnnl::cpu_isa::avx512_core)) return Vectors::avx512;
  return has_isa(dnnl::cpu_isa::avx2) ? Vectors::avx2 : Vectors::sse;
}

}  // namespace dnnsweep::onednn
