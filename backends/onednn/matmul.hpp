// Matmuls on unpacked weights, as matmul_plan.hpp plans them.
#pragma once

#include "backends/onednn/lowering.hpp"
#include "backends/onednn/matmul_plan.hpp"

namespace dnnsweep::onednn {

/// A dense row-major or column-major matrix.
struct Matrix {
  Layout layout;
  Buffer buffer;

  Matrix transposed() const { return {onednn::transposed(layout), buffer}; }
  /// Some rows and columns of a row-major matrix. The result is strided, so only a primitive can take it.
  Matrix window(Range down, Range across) const;
  Matrix window(Range down) const { return window(down, {0, columns()}); }
  std::int64_t rows() const { return layout.get_dims()[0]; }
  std::int64_t columns() const { return layout.get_dims()[1]; }
  bool is_row_major() const { return layout == matrix(rows(), columns(), layout.get_data_type()); }
};

/// out = a b, or out += a b, where out is row-major.
struct Matmul : MatmulShape {
  Matmul(const Matrix& left, const Matrix& right, const Matrix& result, bool add);

  MatmulPlan plan() const { return plan_matmul(*this, widest_vectors(), thread_count()); }
  /// Computes a tile in `to`, which has out's shape. Inside a parallel loop it runs on the calling thread
  /// alone.
  void sgemm(const Tile& tile, float* to, bool add) const;

  Buffer a, b, out;
  bool adding;
};

/// Emits a matmul on sgemm, with a row-major left operand. finish(Tile) is called on each tile while it is in
/// cache, or without tiling on each thread's rows, and may access `uses`.
template <class Finish>
void emit_sgemm(CpuLowering& cpu, const Matmul& p, std::vector<Buffer> uses, const Finish& finish) {
  uses.insert(uses.end(), {p.a, p.b, p.out});
  const std::vector<Tile> tiles = p.plan().tiles;
  if (tiles.empty()) {
    cpu.emit("sgemm", uses, [p] { p.sgemm(p.full, p.out.data<float>(), p.adding); });
    cpu.emit("dnnsweep:epilogue", uses,
             CpuLowering::parallel(
                 p.full.rows.size() * p.full.columns.size(), vectorised<float>([=]<class T>(Thread thread) {
                   finish(Tile{thread.share(p.full.rows.size()), p.full.columns, p.full.depth});
                 })));
    return;
  }
  cpu.emit("sgemm:tiles", uses, CpuLowering::parallel(vectorised<float>([=]<class T>(Thread thread) {
             thread.for_each_task(std::ssize(tiles), [&](std::int64_t tile) {
               p.sgemm(tiles[tile], p.out.data<float>(), p.adding);
               finish(tiles[tile]);
             });
           })));
}

/// Emits the reorder of the right operand of a matmul of this many rows into its packed layout.
Matrix repacked(CpuLowering& cpu, const Matrix& b, std::int64_t rows);

/// Emits out = a b, or out += a b.
void emit_matmul(CpuLowering& cpu, const Matrix& a, const Matrix& b, const Matrix& out, bool adding);

}  // namespace dnnsweep::onednn
