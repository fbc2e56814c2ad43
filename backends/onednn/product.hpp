// The matrix products of training. A large one in fp32 is cut into tiles, each a single-threaded call of
// oneDNN. A rule on the shapes says where it is cut, and whether the call is sgemm or matmul.
#pragma once

#include "backends/onednn/compiler.hpp"

namespace dnnsweep::onednn {

/// Stored by rows or by columns, without gaps.
struct Matrix {
  Layout layout;
  Buffer buffer;

  Matrix transposed() const { return {onednn::transposed(layout), buffer}; }
  std::int64_t rows() const { return layout.get_dims()[0]; }
  std::int64_t columns() const { return layout.get_dims()[1]; }
  bool by_rows() const { return layout == matrix(rows(), columns(), layout.get_data_type()); }
};

/// Some rows and columns of a product, from some terms of its sums.
struct Tile {
  Range rows, columns, terms;
};

/// out = a b, or out += a b, where out is stored by rows.
struct Product {
  Product(const Matrix& left, const Matrix& right, const Matrix& result, bool add);

  /// None if it is best left whole.
  std::vector<Tile> tiles() const;
  /// Computes a tile in `to`, which has out's shape. Inside a loop of ours it runs on the calling member
  /// alone.
  void sgemm(const Tile& tile, float* to, bool add) const;

  Buffer a, b, out;
  Tile whole;
  bool a_by_rows, b_by_rows;
  bool fp32;
  bool adding;
};

/// Emits a product that has tiles, and a left side stored by rows. finish(Tile) is called on each while it is
/// in cache, and may touch `uses`.
template <class Finish>
void emit_tiled(Compiler& c, const Product& p, std::vector<Buffer> uses, const Finish& finish) {
  uses.insert(uses.end(), {p.a, p.b, p.out});
  c.emit("sgemm:tiles", uses, Compiler::on_team(vectorised<float>([=, tiles = p.tiles()]<class T>(Member me) {
           me.take(std::ssize(tiles), [&](std::int64_t tile) {
             p.sgemm(tiles[tile], p.out.data<float>(), p.adding);
             finish(tiles[tile]);
           });
         })));
}

/// Emits out = a b, or out += a b.
void emit_product(Compiler& c, const Matrix& a, const Matrix& b, const Matrix& out, bool adding);

}  // namespace dnnsweep::onednn
