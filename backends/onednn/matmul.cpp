#include "backends/onednn/matmul.hpp"

#include "backends/onednn/benchdnn.hpp"
#include "backends/onednn/host.hpp"

namespace dnnsweep::onednn {
namespace {

/// On tiles, sgemm is up to a third faster than the matmul primitive. It is slower only where b is
/// column-major with long columns.
bool primitive_is_faster(const Matmul& p) { return !p.b_row_major && p.full.depth.size() > 256; }

/// With AVX2, sgemm packs its operands only for a large output, so not for most tiles. Unpacked rows that are
/// a multiple of 1 KiB apart map to the same cache sets, which halves its speed.
bool needs_packing(const Matmul& p) {
  const auto conflicts = [](Range row) { return row.size() % 256 == 0; };
  return has_isa(dnnl::cpu_isa::avx2) && !has_isa(dnnl::cpu_isa::avx512_core) &&
         (conflicts(p.full.columns) || conflicts(p.a_row_major ? p.full.depth : p.full.rows));
}

/// oneDNN's own test for that: 1 / rows + 1 / columns is below 0.0038.
bool sgemm_packs(const Tile& tile) {
  return tile.rows.size() * tile.columns.size() > 263 * (tile.rows.size() + tile.columns.size());
}

/// Splits an axis into about `count` tiles, at multiples of `grain`; or into none, if they would be shorter
/// than `least`.
std::vector<Tile> split(Tile full, Range Tile::* axis, std::int64_t count, std::int64_t grain,
                        std::int64_t least) {
  const std::int64_t size = (full.*axis).size();
  if (size < count * least) return {};
  const std::int64_t step = (size + count * grain - 1) / (count * grain) * grain;
  std::vector<Tile> tiles;
  for (std::int64_t begin = 0; begin < size; begin += step) {
    tiles.emplace_back(full).*axis = {begin, std::min(size, begin + step)};
  }
  return tiles;
}

/// Split-K: each tile writes its own partial sums, which are then added in order, so the result is
/// deterministic.
void emit_partial_sums(CpuLowering& cpu, const Matmul& p, const std::vector<Tile>& tiles) {
  const std::int64_t size = p.full.rows.size() * p.full.columns.size();
  const Buffer others = cpu.allocate_floats(size * (std::ssize(tiles) - 1));
  cpu.emit("sgemm:sums", {p.a, p.b, p.out, others}, CpuLowering::parallel([=](Thread thread) {
             thread.for_each_task(std::ssize(tiles), [&](std::int64_t tile) {
               if (tile == 0) return p.sgemm(tiles[0], p.out.data<float>(), p.adding);
               p.sgemm(tiles[tile], others.data<float>() + (tile - 1) * size, false);
             });
           }));
  if (tiles.size() > 1) cpu.emit_addition(Precision::fp32, size, p.out, others, std::ssize(tiles) - 1);
}

/// For a row-major left operand and a column-major right operand.
void emit_primitive_tiles(CpuLowering& cpu, const Matmul& p, const std::vector<Tile>& tiles) {
  const std::int64_t depth = p.full.depth.size();
  const std::int64_t width = p.full.columns.size();
  const auto call_for = [&](const Tile& tile) {
    return serial_matmul(matrix(tile.rows.size(), depth, Type::f32),
                         transposed(matrix(tile.columns.size(), depth, Type::f32)),
                         matrix(tile.rows.size(), tile.columns.size(), Type::f32, width), p.adding);
  };
  const Primitive usual = call_for(tiles.front());
  const Primitive last = call_for(tiles.back());
  const Scratchpad scratch = cpu.allocate_scratchpad(std::max(usual.scratch_bytes(), last.scratch_bytes()));
  cpu.emit(usual.kernel() + ":tiles", {p.a, p.b, p.out, scratch.buffer},
           CpuLowering::parallel([=](Thread thread) {
             thread.for_each_task(std::ssize(tiles), [&](std::int64_t tile) {
               const std::int64_t row = tiles[tile].rows.begin;
               const std::int64_t column = tiles[tile].columns.begin;
               const Primitive& call = tile + 1 < std::ssize(tiles) ? usual : last;
               call({p.a.data<float>() + row * depth, p.b.data<float>() + column * depth,
                     p.out.data<float>() + row * width + column},
                    scratch.of(thread.index));
             });
           }));
}

}  // namespace

Matmul::Matmul(const Matrix& left, const Matrix& right, const Matrix& result, bool add)
    : a(left.buffer),
      b(right.buffer),
      out(result.buffer),
      full{{0, result.rows()}, {0, result.columns()}, {0, right.rows()}},
      a_row_major(left.is_row_major()),
      b_row_major(right.is_row_major()),
      fp32(left.layout.get_data_type() == Type::f32),
      adding(add) {}

// Every tile reads all of one operand, so the other is the one that is split. The thresholds were tuned on
// two cores with AVX-512.
std::vector<Tile> Matmul::tiles() const {
  const std::int64_t rows = full.rows.size();
  const std::int64_t columns = full.columns.size();
  const std::int64_t depth = full.depth.size();
  const std::int64_t count = task_count();
  const std::int64_t examples = a_row_major ? rows : depth;
  if (!fp32 || !(a_row_major || b_row_major) || examples < 192 || needs_packing(*this)) return {};
  if (product({rows, columns, depth}) < count * least_task_multiply_adds) return {};

  // Narrow tiles slow sgemm down more than short ones.
  const std::int64_t weighed_rows = primitive_is_faster(*this) ? rows : 4 * rows;
  if (!a_row_major && depth > std::max(weighed_rows, columns) && rows * columns <= most_partial_sums) {
    if (auto sums = split(full, &Tile::depth, count, 1, 192); !sums.empty()) return sums;
  }
  if (columns >= weighed_rows) return split(full, &Tile::columns, count, line_floats, 64);
  constexpr std::int64_t rows_in_cache = 384;
  return split(full, &Tile::rows, a_row_major ? std::max(count, rows / rows_in_cache) : count, 1, 48);
}

bool Matmul::sgemm_is_faster() const {
  constexpr std::int64_t least_multiply_adds = 1 << 25;
  if (!fp32 || product({full.rows.size(), full.columns.size(), full.depth.size()}) < least_multiply_adds)
    return false;
  return needs_packing(*this) ? sgemm_packs(full) : !a_row_major && b_row_major;
}

void Matmul::sgemm(const Tile& tile, float* to, bool add) const {
  const auto [rows, columns, depth] = tile;
  const std::int64_t width = full.columns.size();
  const std::int64_t a_stride = a_row_major ? full.depth.size() : full.rows.size();
  const std::int64_t b_stride = b_row_major ? width : full.depth.size();
  const auto at = [](Buffer buffer, bool is_row_major, std::int64_t stride, Range down, Range across) {
    return buffer.data<float>() +
           (is_row_major ? down.begin * stride + across.begin : across.begin * stride + down.begin);
  };
  if (recording_calls) {
    const auto layout = [](bool is_row_major, std::int64_t stride, Range down, Range across) {
      return is_row_major ? matrix(down.size(), across.size(), Type::f32, stride)
                          : transposed(matrix(across.size(), down.size(), Type::f32, stride));
    };
    record_sgemm(layout(a_row_major, a_stride, rows, depth), layout(b_row_major, b_stride, depth, columns),
                 layout(true, width, rows, columns), add);
  }
  dnnl::error::wrap_c_api(
      dnnl_sgemm(a_row_major ? 'N' : 'T', b_row_major ? 'N' : 'T', rows.size(), columns.size(), depth.size(),
                 1, at(a, a_row_major, a_stride, rows, depth), a_stride,
                 at(b, b_row_major, b_stride, depth, columns), b_stride, add ? 1 : 0,
                 to + rows.begin * width + columns.begin, width),
      "oneDNN could not run sgemm");
}

void emit_matmul(CpuLowering& cpu, const Matrix& a, const Matrix& b, const Matrix& out, bool adding) {
  if (!out.is_row_major()) return emit_matmul(cpu, b.transposed(), a.transposed(), out.transposed(), adding);
  const Matmul p(a, b, out, adding);
  if (const auto tiles = p.tiles(); !tiles.empty()) {
    if (tiles[0].depth.size() < p.full.depth.size()) return emit_partial_sums(cpu, p, tiles);
    if (primitive_is_faster(p)) return emit_primitive_tiles(cpu, p, tiles);
    return emit_sgemm(cpu, p, {}, [](const Tile&) {});
  }
  if (p.sgemm_is_faster()) {
    return cpu.emit("sgemm", {p.a, p.b, p.out}, [p] { p.sgemm(p.full, p.out.data<float>(), p.adding); });
  }
  cpu.emit_primitive(
      dnnl::matmul::primitive_desc(engine(), a.layout, b.layout, out.layout, attributes_adding(adding)),
      {{DNNL_ARG_SRC, a.buffer}, {DNNL_ARG_WEIGHTS, b.buffer}, {DNNL_ARG_DST, out.buffer}});
}

}  // namespace dnnsweep::onednn
