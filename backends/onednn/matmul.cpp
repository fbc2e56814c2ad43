#include "backends/onednn/matmul.hpp"

#include "backends/onednn/benchdnn.hpp"
#include "backends/onednn/packed.hpp"
#include "backends/onednn/tasks.hpp"

namespace dnnsweep::onednn {
namespace {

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
  const Tile& full = p.full;
  const Matrix a{matrix(full.rows.size(), full.depth.size(), Type::f32), p.a};
  const Matrix b{matrix(full.columns.size(), full.depth.size(), Type::f32), p.b};
  const Matrix out{matrix(full.rows.size(), full.columns.size(), Type::f32), p.out};
  Tasks tasks(cpu);
  for (const auto& [rows, columns, all_depth] : tiles)
    tasks.add_matmul(a.window(rows), b.window(columns).transposed(), out.window(rows, columns), p.adding);
  tasks.emit("tiles", {p.a, p.b, p.out});
}

}  // namespace

Matrix Matrix::window(Range down, Range across) const {
  const Type type = layout.get_data_type();
  const auto element = static_cast<std::int64_t>(dnnl::memory::data_type_size(type));
  return {matrix(down.size(), across.size(), type, columns()),
          buffer.slice((down.begin * columns() + across.begin) * element,
                       ((down.size() - 1) * columns() + across.size()) * element)};
}

Matmul::Matmul(const Matrix& left, const Matrix& right, const Matrix& result, bool add)
    : MatmulShape{.full = {{0, result.rows()}, {0, result.columns()}, {0, right.rows()}},
                  .a_row_major = left.is_row_major(),
                  .b_row_major = right.is_row_major(),
                  .fp32 = left.layout.get_data_type() == Type::f32},
      a(left.buffer),
      b(right.buffer),
      out(result.buffer),
      adding(add) {}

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

Matrix repacked(CpuLowering& cpu, const Matrix& b, std::int64_t rows) {
  const Layout layout = transposed(packed(rows, {b.columns(), b.rows()}, b.layout.get_data_type()));
  return {layout, cpu.reordered(b.buffer, b.layout, layout)};
}

void emit_matmul(CpuLowering& cpu, const Matrix& a, const Matrix& b, const Matrix& out, bool adding) {
  if (!out.is_row_major()) return emit_matmul(cpu, b.transposed(), a.transposed(), out.transposed(), adding);
  const Matmul p(a, b, out, adding);
  const auto [kernel, tiles] = p.plan();
  if (!tiles.empty()) {
    if (tiles[0].depth.size() < p.full.depth.size()) return emit_partial_sums(cpu, p, tiles);
    if (kernel != MatmulKernel::sgemm) return emit_primitive_tiles(cpu, p, tiles);
    return emit_sgemm(cpu, p, {}, [](const Tile&) {});
  }
  if (kernel == MatmulKernel::sgemm)
    return cpu.emit("sgemm", {p.a, p.b, p.out}, [p] { p.sgemm(p.full, p.out.data<float>(), p.adding); });
  const Matrix right = kernel == MatmulKernel::packed_primitive ? repacked(cpu, b, a.rows()) : b;
  cpu.emit_primitive(
      dnnl::matmul::primitive_desc(engine(), a.layout, right.layout, out.layout, attributes_adding(adding)),
      {{DNNL_ARG_SRC, a.buffer}, {DNNL_ARG_WEIGHTS, right.buffer}, {DNNL_ARG_DST, out.buffer}});
}

}  // namespace dnnsweep::onednn
