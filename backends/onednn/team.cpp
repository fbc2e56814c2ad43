#include "backends/onednn/team.hpp"

#include <omp.h>

#include <atomic>

#include "backends/onednn/host.hpp"

namespace dnnsweep::onednn {
namespace {

std::atomic<std::int64_t>& claims_on(int member) {
  struct alignas(128) Line {  // processors fetch cache lines in pairs
    std::atomic<std::int64_t> claims;
  };
  static std::vector<Line> lines(thread_count());
  return lines[member].claims;
}

}  // namespace

void Member::offer_share() const {
  claims_on(index).store(0, std::memory_order_relaxed);
  wait();
}

std::int64_t Member::claim() const { return claims_on(index).fetch_add(1, std::memory_order_relaxed); }

void Member::wait() const {
  if (count > 1) {
#pragma omp barrier
  }
}

int thread_count() {
  static const int count = omp_get_max_threads();
  return count;
}

int task_count() { return thread_count() == 1 ? 1 : 4 * thread_count(); }

// A team is never of a size in between: OpenMP would end the spare threads, and start them anew for the next.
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
