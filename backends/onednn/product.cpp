#include "backends/onednn/product.hpp"

namespace dnnsweep::onednn {
namespace {

/// On tiles, sgemm is up to a third faster than matmul. It loses only where b is stored by long columns.
bool matmul_is_faster(const Product& p) { return !p.b_by_rows && p.whole.terms.size() > 256; }

/// Cuts an axis into `count` tiles or so, at multiples of `grain`; or into none, if they would be shorter
/// than `least`.
std::vector<Tile> cut(Tile whole, Range Tile::* axis, std::int64_t count, std::int64_t grain,
                      std::int64_t least) {
  const std::int64_t size = (whole.*axis).size();
  if (size < count * least) return {};
  const std::int64_t step = (size + count * grain - 1) / (count * grain) * grain;
  std::vector<Tile> tiles;
  for (std::int64_t begin = 0; begin < size; begin += step) {
    tiles.emplace_back(whole).*axis = {begin, std::min(size, begin + step)};
  }
  return tiles;
}

/// Each tile's sums are kept apart and then added in order, so that it does not matter who took which.
void emit_partial_sums(Compiler& c, const Product& p, const std::vector<Tile>& tiles) {
  const std::int64_t size = p.whole.rows.size() * p.whole.columns.size();
  const Buffer others = c.allocate_floats(size * (std::ssize(tiles) - 1));
  c.emit("sgemm:sums", {p.a, p.b, p.out, others}, Compiler::on_team([=](Member me) {
           me.take(std::ssize(tiles), [&](std::int64_t tile) {
             if (tile == 0) return p.sgemm(tiles[0], p.out.data<float>(), p.adding);
             p.sgemm(tiles[tile], others.data<float>() + (tile - 1) * size, false);
           });
         }));
  if (tiles.size() > 1) c.emit_addition(Precision::fp32, size, p.out, others, std::ssize(tiles) - 1);
}

/// For a left side stored by rows, and a right side stored by columns.
void emit_matmul_tiles(Compiler& c, const Product& p, const std::vector<Tile>& tiles) {
  const std::int64_t depth = p.whole.terms.size();
  const std::int64_t width = p.whole.columns.size();
  const auto call_for = [&](const Tile& tile) {
    return serial_product(matrix(tile.rows.size(), depth, Type::f32),
                          transposed(matrix(tile.columns.size(), depth, Type::f32)),
                          matrix(tile.rows.size(), tile.columns.size(), Type::f32, width), p.adding);
  };
  const Primitive usual = call_for(tiles.front());
  const Primitive last = call_for(tiles.back());
  const Pieces scratch = c.allocate_pieces(std::max(usual.scratch_bytes(), last.scratch_bytes()));
  c.emit(usual.kernel() + ":tiles", {p.a, p.b, p.out, scratch.buffer}, Compiler::on_team([=](Member me) {
           me.take(std::ssize(tiles), [&](std::int64_t tile) {
             const std::int64_t row = tiles[tile].rows.begin;
             const std::int64_t column = tiles[tile].columns.begin;
             const Primitive& call = tile + 1 < std::ssize(tiles) ? usual : last;
             call({p.a.data<float>() + row * depth, p.b.data<float>() + column * depth,
                   p.out.data<float>() + row * width + column},
                  scratch.of(me.index));
           });
         }));
}

}  // namespace

Product::Product(const Matrix& left, const Matrix& right, const Matrix& result, bool add)
    : a(left.buffer),
      b(right.buffer),
      out(result.buffer),
      whole{{0, result.rows()}, {0, result.columns()}, {0, right.rows()}},
      a_by_rows(left.by_rows()),
      b_by_rows(right.by_rows()),
      fp32(left.layout.get_data_type() == Type::f32),
      adding(add) {}

// Every tile reads all of one operand, so the cut goes across the other. The figures are from trials on two
// cores with AVX-512.
std::vector<Tile> Product::tiles() const {
  const std::int64_t rows = whole.rows.size();
  const std::int64_t columns = whole.columns.size();
  const std::int64_t depth = whole.terms.size();
  const std::int64_t count = task_count();
  const std::int64_t examples = a_by_rows ? rows : depth;
  if (!fp32 || !(a_by_rows || b_by_rows) || examples < 192) return {};
  if (product({rows, columns, depth}) < count * least_task_multiply_adds) return {};

  // sgemm minds narrow tiles more than short ones.
  const std::int64_t weighed_rows = matmul_is_faster(*this) ? rows : 4 * rows;
  if (!a_by_rows && depth > std::max(weighed_rows, columns) && rows * columns <= most_partial_sums) {
    if (auto sums = cut(whole, &Tile::terms, count, 1, 192); !sums.empty()) return sums;
  }
  if (columns >= weighed_rows) return cut(whole, &Tile::columns, count, line_floats, 64);
  constexpr std::int64_t rows_in_cache = 384;
  return cut(whole, &Tile::rows, a_by_rows ? std::max(count, rows / rows_in_cache) : count, 1, 48);
}

void Product::sgemm(const Tile& tile, float* to, bool add) const {
  const auto [rows, columns, terms] = tile;
  const std::int64_t width = whole.columns.size();
  const std::int64_t a_stride = a_by_rows ? whole.terms.size() : whole.rows.size();
  const std::int64_t b_stride = b_by_rows ? width : whole.terms.size();
  const auto at = [](Buffer buffer, bool by_rows, std::int64_t stride, Range down, Range across) {
    return buffer.data<float>() +
           (by_rows ? down.begin * stride + across.begin : across.begin * stride + down.begin);
  };
  dnnl::error::wrap_c_api(dnnl_sgemm(a_by_rows ? 'N' : 'T', b_by_rows ? 'N' : 'T', rows.size(),
                                     columns.size(), terms.size(), 1, at(a, a_by_rows, a_stride, rows, terms),
                                     a_stride, at(b, b_by_rows, b_stride, terms, columns), b_stride,
                                     add ? 1 : 0, to + rows.begin * width + columns.begin, width),
                          "oneDNN could not run sgemm");
}

void emit_product(Compiler& c, const Matrix& a, const Matrix& b, const Matrix& out, bool adding) {
  if (!out.by_rows()) return emit_product(c, b.transposed(), a.transposed(), out.transposed(), adding);
  const Product p(a, b, out, adding);
  if (const auto tiles = p.tiles(); !tiles.empty()) {
    if (tiles[0].terms.size() < p.whole.terms.size()) return emit_partial_sums(c, p, tiles);
    if (matmul_is_faster(p)) return emit_matmul_tiles(c, p, tiles);
    return emit_tiled(c, p, {}, [](const Tile&) {});
  }
  // Whole, sgemm is faster than matmul only with a transposed left side, and not on small products.
  constexpr std::int64_t least_multiply_adds = 1 << 25;
  const bool large = product({out.rows(), out.columns(), b.rows()}) >= least_multiply_adds;
  if (large && p.fp32 && !p.a_by_rows && p.b_by_rows) {
    return c.emit("sgemm", {p.a, p.b, p.out}, [p] { p.sgemm(p.whole, p.out.data<float>(), p.adding); });
  }
  c.emit_primitive(
      dnnl::matmul::primitive_desc(engine(), a.layout, b.layout, out.layout, attributes_adding(adding)),
      {{DNNL_ARG_SRC, a.buffer}, {DNNL_ARG_WEIGHTS, b.buffer}, {DNNL_ARG_DST, out.buffer}});
}

}  // namespace dnnsweep::onednn
