#include "backends/onednn/conv_pass.hpp"

namespace dnnsweep::onednn {
namespace {

/// Whether the layout `full` is `count` consecutive copies of the layout `tile`.
bool repeats(const Layout& full, const Layout& tile, std::int64_t count) {
  return full.get_strides() == tile.get_strides() && full.get_inner_blks() == tile.get_inner_blks() &&
         full.get_inner_idxs() == tile.get_inner_idxs() && bytes_of(full) == count * bytes_of(tile);
}

}  // namespace

ConvPass::ConvPass(const Describe& describe, int weights_role, const ConvShapes& full,
                   std::vector<ConvTile> tiles)
    : weights_role_(weights_role),
      descriptions_{describe(full)},
      tiles_{{full}},
      weights_(weights_of(descriptions_[0])) {
  if (tiles.empty()) return;
  const OneThread one_thread;
  const bool by_channels = tiles[0].shapes.filter != full.filter;
  std::vector<ConvShapes> shapes;
  std::vector<dnnl::primitive_desc> described;
  for (const ConvTile& tile : tiles) {
    kinds_.push_back(std::ranges::find(shapes, tile.shapes) - shapes.begin());
    if (kinds_.back() < shapes.size()) continue;
    shapes.push_back(tile.shapes);
    described.push_back(describe(tile.shapes));
    const Layout layout = weights_of(described.back());
    const bool fits =
        by_channels ? repeats(weights_, layout, std::ssize(tiles)) : layout == weights_of(described[0]);
    if (!fits || std::string_view(described.back().impl_info_str()) != descriptions_[0].impl_info_str())
      return;
  }
  descriptions_ = std::move(described);
  tiles_ = std::move(tiles);
  if (!by_channels) weights_ = weights_of(descriptions_[0]);
}

std::int64_t ConvPass::offset_bytes(int role, std::size_t tile) const {
  const auto bytes = [&](std::int64_t elements) {
    return elements * static_cast<std::int64_t>(dnnl::memory::data_type_size(layout(role).get_data_type()));
  };
  switch (role) {
    case DNNL_ARG_WEIGHTS:
    case DNNL_ARG_BIAS:
    case weight_scales_role:
    case output_scale_role:
      return 0;
    case DNNL_ARG_DIFF_WEIGHTS:
      return static_cast<std::int64_t>(tile) * weight_bytes();
    case DNNL_ARG_SRC:
    case DNNL_ARG_DIFF_SRC:
      return bytes(tiles_[tile].first_input);
    default:  // the output, its gradient or a residual
      return bytes(tiles_[tile].first_output);
  }
}

void ConvPass::emit(CpuLowering& cpu, const std::vector<Argument>& arguments) const {
  if (count() == 1) return cpu.emit_primitive(descriptions_[0], arguments);
  std::vector<int> roles;
  std::vector<Buffer> uses;
  std::vector<std::vector<std::int64_t>> offsets(tiles_.size());
  for (const auto& [role, buffer] : arguments) {
    if (!buffer) continue;
    roles.push_back(role);
    uses.push_back(buffer);
    for (std::size_t tile = 0; tile < tiles_.size(); ++tile) {
      offsets[tile].push_back(offset_bytes(role, tile));
    }
  }
  const OneThread one_thread;
  std::vector<Primitive> primitives;
  std::int64_t scratch_bytes = 0;
  for (const auto& description : descriptions_) {
    scratch_bytes = std::max(scratch_bytes, primitives.emplace_back(description, roles).scratch_bytes());
  }
  const Scratchpad scratch = cpu.allocate_scratchpad(scratch_bytes);
  uses.push_back(scratch.buffer);
  cpu.emit(primitives[0].kernel() + ":parts", uses, CpuLowering::parallel([=, kinds = kinds_](Thread thread) {
             thread.for_each_task(std::ssize(offsets), [&](std::int64_t tile) {
               std::array<const void*, 8> addresses{};
               for (std::size_t i = 0; i < roles.size(); ++i) {
                 addresses.at(i) = uses[i].data<std::byte>() + offsets[tile][i];
               }
               primitives[kinds[tile]].run(std::span(addresses).first(roles.size()),
                                           scratch.of(thread.index));
             });
           }));
}

}  // namespace dnnsweep::onednn
