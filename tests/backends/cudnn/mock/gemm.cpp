// The one loop nest that dense layers, convolutions, cells and attention all spend their time in.
#include <algorithm>
#include <cstring>

#include "tests/backends/cudnn/mock/array.hpp"
#include "tests/backends/cudnn/mock/refusal.hpp"

#ifdef __x86_64__
#define WITH_AVX2 [[gnu::target_clones("arch=x86-64-v3", "default")]]
#else
#define WITH_AVX2
#endif

namespace dnnsweep::mock {
namespace {

constexpr Index lanes = 8;  // GCC keeps a vector that is wider than a register in memory
constexpr Index tile_rows = 6;
constexpr Index tile_columns = 2 * lanes;
using Lanes [[gnu::vector_size(lanes * sizeof(float))]] = float;

/// Writes `width` columns of c [m, n], from a [m, k] and those columns of b as a panel [k, tile_columns].
WITH_AVX2 void multiply_panel(const float* a, const float* panel, float* c, Index m, Index n, Index k,
                              Index width) {
  for (Index top = 0; top < m; top += tile_rows) {
    const float* rows[tile_rows];
    for (Index i = 0; i < tile_rows; ++i) rows[i] = a + std::min(top + i, m - 1) * k;
    Lanes sums[tile_rows][2] = {};
    for (Index p = 0; p < k; ++p) {
      Lanes left, right;
      std::memcpy(&left, panel + p * tile_columns, sizeof left);
      std::memcpy(&right, panel + p * tile_columns + lanes, sizeof right);
      for (Index i = 0; i < tile_rows; ++i) {
        sums[i][0] += rows[i][p] * left;
        sums[i][1] += rows[i][p] * right;
      }
    }
    for (Index i = 0; i < std::min(tile_rows, m - top); ++i)
      std::memcpy(c + (top + i) * n, sums[i], width * sizeof(float));
  }
}

}  // namespace

Array gemm(const Array& a, const Array& b) {
  const Index m = a.sizes.end()[-2], k = a.sizes.back(), n = b.sizes.back();
  const Index batches = a.count() / (m * k);
  require(b.sizes.end()[-2] == k && b.count() == batches * k * n, "the operands of a matmul do not match");
  Sizes sizes = a.sizes;
  sizes.back() = n;
  Array c(sizes), panel({k, tile_columns});
  for (Index batch = 0; batch < batches; ++batch) {
    for (Index left = 0; left < n; left += tile_columns) {
      const Index width = std::min(tile_columns, n - left);
      for (Index p = 0; p < k; ++p)
        std::copy_n(&b[(batch * k + p) * n + left], width, &panel[p * tile_columns]);
      multiply_panel(&a[batch * m * k], &panel[0], &c[batch * m * n + left], m, n, k, width);
    }
  }
  return c;
}

}  // namespace dnnsweep::mock
