#include "backends/onednn/matmul_plan.hpp"

#include "models/graph/tensor.hpp"

namespace dnnsweep::onednn {
namespace {

std::int64_t multiply_adds(const Tile& tile) {
  return product({tile.rows.size(), tile.columns.size(), tile.depth.size()});
}

/// Splits an axis into `count` tiles, at multiples of `grain`; or into none, if they would be shorter than
/// `least`.
std::vector<Tile> split(Tile full, Range Tile::* axis, std::int64_t count, std::int64_t grain,
                        std::int64_t least) {
  const std::int64_t size = (full.*axis).size();
  if (size < count * least) return {};
  std::vector<Tile> tiles(count, full);
  for (int index = 0; index < count; ++index)
    tiles[index].*axis = Thread{index, static_cast<int>(count)}.share(size, grain);
  return tiles;
}

/// Every tile reads all of one operand, so the other is the one that is split. Narrow tiles slow sgemm down
/// more than short ones.
std::vector<Tile> tiles_of(const MatmulShape& shape, MatmulKernel kernel, std::int64_t count) {
  const auto& [full, a_row_major, b_row_major, fp32] = shape;
  const std::int64_t rows = full.rows.size();
  const std::int64_t columns = full.columns.size();
  const std::int64_t depth = full.depth.size();
  const std::int64_t examples = a_row_major ? rows : depth;
  if (!(a_row_major || b_row_major) || examples < 192) return {};
  if (multiply_adds(full) < count * least_task_multiply_adds) return {};

  const std::int64_t weighed_rows = kernel == MatmulKernel::sgemm ? 4 * rows : rows;
  if (!a_row_major && depth > std::max(weighed_rows, columns) &&
      count * rows * columns <= most_partial_sums) {
    if (auto sums = split(full, &Tile::depth, count, 1, 192); !sums.empty()) return sums;
  }
  if (columns >= weighed_rows) return split(full, &Tile::columns, count, line_floats, 64);
  constexpr std::int64_t rows_in_cache = 384;
  return split(full, &Tile::rows, a_row_major ? std::max(count, rows / rows_in_cache) : count, 1, 48);
}

/// On tiles, sgemm is up to a third faster than the primitive, unless b is column-major with long columns.
MatmulPlan plan_for_avx512(const MatmulShape& shape, int threads) {
  const bool long_columns = !shape.b_row_major && shape.full.depth.size() > 256;
  const MatmulKernel on_tiles = long_columns ? MatmulKernel::primitive : MatmulKernel::sgemm;
  if (auto tiles = tiles_of(shape, on_tiles, task_count(threads)); !tiles.empty())
    return {on_tiles, std::move(tiles)};
  constexpr std::int64_t least_multiply_adds = 1 << 25;
  const bool is_weight_gradient = !shape.a_row_major && shape.b_row_major;
  if (is_weight_gradient && multiply_adds(shape.full) >= least_multiply_adds) return {MatmulKernel::sgemm};
  return {};
}

/// sgemm packs its operands only for a large output, so not for most tiles. Unpacked rows that are a multiple
/// of 1 KiB apart map to the same cache sets, which halves its speed. Otherwise it is faster than the
/// primitive, which matches it only on a packed b.
MatmulPlan plan_for_avx2(const MatmulShape& shape, int threads) {
  const std::int64_t rows = shape.full.rows.size();
  const std::int64_t columns = shape.full.columns.size();
  const std::int64_t a_stride = shape.a_row_major ? shape.full.depth.size() : rows;
  constexpr std::int64_t least_multiply_adds = 1 << 20;
  if (multiply_adds(shape.full) < least_multiply_adds) return {};
  if (columns % 256 != 0 && a_stride % 256 != 0)
    return {MatmulKernel::sgemm, tiles_of(shape, MatmulKernel::sgemm, task_count(threads))};

  // oneDNN's own test is that 1 / rows + 1 / columns is below 0.0038.
  if (rows * columns > 263 * (rows + columns)) return {MatmulKernel::sgemm};
  const std::int64_t rows_to_repay_reorder = !shape.a_row_major ? 512 : shape.b_row_major ? 192 : 64;
  return {rows >= rows_to_repay_reorder ? MatmulKernel::packed_primitive : MatmulKernel::primitive};
}

}  // namespace

MatmulPlan plan_matmul(const MatmulShape& shape, Vectors vectors, int threads) {
  if (!shape.fp32) return {};
  return vectors == Vectors::avx2 ? plan_for_avx2(shape, threads) : plan_for_avx512(shape, threads);
}

}  // namespace dnnsweep::onednn
