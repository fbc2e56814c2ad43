#include "backends/bandwidth/bandwidth.hpp"

#include <omp.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <memory>
#include <vector>

#ifdef __x86_64__
#define DNNSWEEP_WIDEST_VECTORS gnu::target_clones("avx512f", "avx2", "default")
#else
#define DNNSWEEP_WIDEST_VECTORS
#endif

namespace dnnsweep {
namespace {

using Word = std::uint64_t;
constexpr std::int64_t line_words = 8;

/// Reads `streams` consecutive arrays side by side. Some prefetchers need several to saturate the memory.
[[DNNSWEEP_WIDEST_VECTORS]] Word read_streams(const Word* words, std::int64_t length, int streams) {
  std::array<Word, line_words> totals{};
  for (std::int64_t line = 0; line < length; line += line_words) {
    for (int stream = 0; stream < streams; ++stream) {
#pragma omp simd
      for (std::int64_t i = 0; i < line_words; ++i) totals[i] += words[stream * length + line + i];
    }
  }
  return std::ranges::max(totals);
}

double rate_of_a_pass(Word* words, std::int64_t each, int streams) {
  // An odd number of lines puts the streams in different cache sets.
  const std::int64_t length = ((each / streams / line_words - 8) | 5) * line_words;
  const double start = omp_get_wtime();
#pragma omp parallel
  {
    Word* mine = words + omp_get_thread_num() * each;
    *mine = read_streams(mine, length, streams);
  }
  return 8.0 * static_cast<double>(length * streams * omp_get_max_threads()) / (omp_get_wtime() - start);
}

}  // namespace

std::int64_t cache_bytes(const std::filesystem::path& processors) {
  std::map<std::string, std::int64_t> kibibytes;  // by a cache's index and the processors that share it
  std::error_code no_caches;
  for (const auto& processor : std::filesystem::directory_iterator(processors, no_caches)) {
    for (const auto& cache : std::filesystem::directory_iterator(processor.path() / "cache", no_caches)) {
      std::string sharers;
      std::ifstream(cache.path() / "shared_cpu_list") >> sharers;
      std::ifstream(cache.path() / "size") >> kibibytes[cache.path().filename().string() + ":" + sharers];
    }
  }
  std::int64_t total = 0;
  for (const auto& [name, size] : kibibytes) total += 1024 * size;
  return total;
}

double measure_read_bandwidth() {
  const std::int64_t bytes = std::max<std::int64_t>(4 * cache_bytes(), 1 << 29);
  void* mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  const std::shared_ptr<Word> words(static_cast<Word*>(mapping), [bytes](Word* at) { munmap(at, bytes); });
  madvise(mapping, bytes, MADV_HUGEPAGE);
  const std::int64_t each = bytes / 8 / omp_get_max_threads() / line_words * line_words;
#pragma omp parallel
  std::fill_n(words.get() + omp_get_thread_num() * each, each, 1);

  // The patterns are interleaved, so that a burst of noise affects them alike.
  constexpr std::size_t least_passes = 5;
  constexpr double least_seconds = 0.6;
  std::map<int, std::vector<double>> rates{{1, {}}, {4, {}}, {8, {}}};
  const double end = omp_get_wtime() + least_seconds;
  while (rates[1].size() < least_passes || omp_get_wtime() < end) {
    for (auto& [streams, passes] : rates) passes.push_back(rate_of_a_pass(words.get(), each, streams));
  }
  double best = 0;
  for (auto& [streams, passes] : rates) {
    std::ranges::sort(passes);
    best = std::max(best, passes[passes.size() / 2]);
  }
  return best;
}

}  // namespace dnnsweep
