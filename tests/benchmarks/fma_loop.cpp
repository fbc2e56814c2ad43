// Prints the FLOP/s of a loop of fp32 multiply-adds on every OpenMP thread, to check the measured peak.
#include <omp.h>

#include <algorithm>
#include <array>
#include <cstdio>

namespace {

constexpr int chains = 12;  // enough to hide the latency of two FMA units
constexpr int iterations = 1'000'000;

template <int lanes>
float multiply_and_add(float x) {
  std::array<std::array<float, lanes>, chains> sums{};
  for (int chain = 0; chain < chains; ++chain) sums[chain].fill(x + static_cast<float>(chain));
  for (int i = 0; i < iterations; ++i) {
#pragma GCC unroll 12
    for (auto& sum : sums) {
#pragma omp simd
      for (int lane = 0; lane < lanes; ++lane) sum[lane] = sum[lane] * x + x;
    }
  }
  float total = 0;
  for (const auto& sum : sums) {
    for (const float each : sum) total += each;
  }
  return total;
}

[[gnu::flatten, gnu::target("avx512f")]] float in_avx512(float x) { return multiply_and_add<16>(x); }
[[gnu::flatten, gnu::target("avx2,fma")]] float in_avx2(float x) { return multiply_and_add<8>(x); }

}  // namespace

int main() {
  const bool wide = __builtin_cpu_supports("avx512f");
  const double flops = 2.0 * (wide ? 16 : 8) * chains * iterations * omp_get_max_threads();
  const volatile float half = 0.5F;  // unknown to the compiler
  float total = 0;
  double best = 0;
  for (const double end = omp_get_wtime() + 1; omp_get_wtime() < end;) {
    const double start = omp_get_wtime();
#pragma omp parallel reduction(+ : total)
    total += wide ? in_avx512(half) : in_avx2(half);
    best = std::max(best, flops / (omp_get_wtime() - start));
  }
  std::printf("%.0f GFLOP/s on %d threads\n", best / 1e9, omp_get_max_threads());
  return total > 0 ? 0 : 1;  // so that the sums are needed
}
