// Prints the median rate at which all OpenMP threads read an array, to check the measured bandwidth and the
// rate of decoding. The argument is the array's size in MiB.
#include <omp.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace {

[[gnu::target_clones("avx512f", "avx2", "default")]] std::uint64_t add_up(const std::uint64_t* values,
                                                                          std::int64_t count) {
  std::uint64_t total = 0;
  for (std::int64_t i = 0; i < count; ++i) total += values[i];
  return total;
}

}  // namespace

int main(int argc, char** argv) {
  const std::int64_t bytes = (argc > 1 ? std::strtoll(argv[1], nullptr, 10) : 1024) << 20;
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    std::perror("read-loop: cannot allocate that many MiB");
    return 2;
  }
  madvise(memory, bytes, MADV_HUGEPAGE);
  auto* values = static_cast<std::uint64_t*>(memory);
  const std::int64_t each = bytes / 8 / omp_get_max_threads();
#pragma omp parallel
  std::fill_n(values + omp_get_thread_num() * each, each, 1);

  std::uint64_t total = 0;
  std::array<double, 25> rates{};
  for (double& rate : rates) {
    const double start = omp_get_wtime();
#pragma omp parallel reduction(+ : total)
    total += add_up(values + omp_get_thread_num() * each, each);
    rate = 8.0 * static_cast<double>(each) * omp_get_max_threads() / (omp_get_wtime() - start);
  }
  std::ranges::sort(rates);
  std::printf("%.1f GB/s on %d threads\n", rates[rates.size() / 2] / 1e9, omp_get_max_threads());
  return total > 0 ? 0 : 1;  // so that the sums are needed
}
