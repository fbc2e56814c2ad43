#include "backends/onednn/eight_bit_groups.hpp"

#include "backends/onednn/eight_bit_operands.hpp"

namespace dnnsweep::onednn {
namespace {

/// The primitive for a tile: a matmul, or a 1 x 1 convolution over an image of one line.
struct TileCall {
  bool as_conv;
  Type type, output_type;
  std::int64_t inputs, outputs;

  Layout weights(std::int64_t columns, Tag conv_tag, Tag matmul_tag) const {
    return as_conv ? Layout({columns, inputs, 1, 1}, type, conv_tag)
                   : Layout({inputs, columns}, type, matmul_tag);
  }

  std::vector<Layout> layouts(std::int64_t rows, std::int64_t columns, const Layout& stored) const {
    if (!as_conv) return {matrix(rows, inputs, type), stored, matrix(rows, columns, output_type, outputs)};
    return {Layout({1, inputs, 1, rows}, type, Tag::nhwc), stored,
            Layout({1, columns, 1, rows}, output_type, Tag::nhwc)};
  }

  dnnl::primitive_desc describe(const std::vector<Layout>& of) const {
    dnnl::primitive_attr scaled = attributes();
    scaled.set_scales_mask(DNNL_ARG_WEIGHTS, as_conv ? 1 << 0 : 1 << 1);
    if (!as_conv) return dnnl::matmul::primitive_desc(engine(), of[0], of[1], of[2], scaled);
    return dnnl::convolution_forward::primitive_desc(engine(), dnnl::prop_kind::forward_inference,
                                                     dnnl::algorithm::convolution_direct, of[0], of[1], of[2],
                                                     {1, 1}, {0, 0}, {0, 0}, scaled);
  }
};

}  // namespace

Buffer emit_eight_bit_groups(CpuLowering& cpu, const GroupedMatmul& matmul, Buffer input, Precision precision,
                             float input_scale) {
  const TileCall tile_call{runs_dense_as_conv(precision), eight_bit_type(precision), cpu.type(),
                           matmul.inputs(), matmul.outputs()};
  const EightBitWeight weight(cpu, matmul.weight(), precision, input_scale,
                              tile_call.as_conv ? conv_weight_factor(tile_call.type) : 1);
  const GroupedMatmul::Packing packing{
      .packed =
          [&](std::int64_t rows, std::int64_t columns) {
            const OneThread one_thread;
            const Layout any = tile_call.weights(columns, Tag::any, Tag::any);
            return tile_call.describe(tile_call.layouts(rows, columns, any)).weights_desc(0);
          },
      .plain = [&](std::int64_t columns) { return tile_call.weights(columns, Tag::oihw, Tag::ba); },
      .generate = [weight](Range rows, std::byte* to) { weight.write(rows, to); },
      .uses = {weight.scales(), weight.common_scale()}};

  const Matrix x{matrix(matmul.rows(), matmul.inputs(), tile_call.type), input};
  const Layout output = matrix(matmul.rows(), matmul.outputs(), cpu.type());
  const Matrix y{output, cpu.allocate(output)};
  const auto add_task = [&](Tasks& tasks, const GroupTile& tile, Range block, const Matrix& packed) {
    const std::vector<Layout> layouts = tile_call.layouts(block.size(), tile.columns.size(), packed.layout);
    const Primitive* call = shared_primitive(
        cpu, "scaled", layouts, {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, weight_scales_role, DNNL_ARG_DST},
        [&] { return tile_call.describe(layouts); });
    // A convolution cannot write a strided output, so that is copied from the scratchpad.
    const std::int64_t dense_bytes = tile_call.as_conv ? aligned_bytes(bytes_of(layouts[2])) : 0;
    const std::int64_t element = element_bytes(cpu.settings().precision);
    tasks.add(
        call->kernel(), dense_bytes + call->scratch_bytes(),
        [=, from = x.window(block).buffer, weights = packed.buffer, scales = weight.scales(),
         first_scale = matmul.weight_rows(tile).begin, to = y.window(block, tile.columns).buffer,
         row_bytes = tile.columns.size() * element, stride = matmul.outputs() * element](std::byte* scratch) {
          (*call)({from.data(), weights.data(), scales.data<float>() + first_scale,
                   dense_bytes > 0 ? scratch : to.data()},
                  scratch + dense_bytes);
          for (std::int64_t row = 0; row < block.size() && dense_bytes > 0; ++row)
            std::copy_n(scratch + row * row_bytes, row_bytes, to.data<std::byte>() + row * stride);
        });
  };
  matmul.emit_packed(packing, {x.buffer, weight.scales(), y.buffer}, add_task);
  return y.buffer;
}

}  // namespace dnnsweep::onednn
