#include "backends/onednn/conv_pass.hpp"

namespace dnnsweep::onednn {
namespace {

/// Whether the filters of some output channels lie in `whole` as they do in `part`, end to end.
bool repeats(const Layout& whole, const Layout& part, std::int64_t count) {
  return whole.get_strides() == part.get_strides() && whole.get_inner_blks() == part.get_inner_blks() &&
         whole.get_inner_idxs() == part.get_inner_idxs() && bytes_of(whole) == count * bytes_of(part);
}

}  // namespace

ConvPass::ConvPass(const Describe& describe, int weights_role, const ConvShapes& whole,
                   std::vector<ConvPart> parts)
    : weights_role_(weights_role),
      descriptions_{describe(whole)},
      parts_{{whole}},
      weights_(weights_of(descriptions_[0])) {
  if (parts.empty()) return;
  const OneThread one_thread;
  const bool by_channels = parts[0].shapes.filter != whole.filter;
  std::vector<ConvShapes> shapes;
  std::vector<dnnl::primitive_desc> described;
  for (const ConvPart& part : parts) {
    kinds_.push_back(std::ranges::find(shapes, part.shapes) - shapes.begin());
    if (kinds_.back() < shapes.size()) continue;
    shapes.push_back(part.shapes);
    described.push_back(describe(part.shapes));
    const Layout layout = weights_of(described.back());
    const bool fits =
        by_channels ? repeats(weights_, layout, std::ssize(parts)) : layout == weights_of(described[0]);
    if (!fits || std::string_view(described.back().impl_info_str()) != descriptions_[0].impl_info_str())
      return;
  }
  descriptions_ = std::move(described);
  parts_ = std::move(parts);
  if (!by_channels) weights_ = weights_of(descriptions_[0]);
}

std::int64_t ConvPass::offset_bytes(int role, std::size_t part, std::int64_t element_bytes) const {
  switch (role) {
    case DNNL_ARG_WEIGHTS:
    case DNNL_ARG_BIAS:
      return 0;
    case DNNL_ARG_DIFF_WEIGHTS:
      return static_cast<std::int64_t>(part) * weight_bytes();
    case DNNL_ARG_SRC:
    case DNNL_ARG_DIFF_SRC:
      return parts_[part].first_input * element_bytes;
    default:  // the output, its gradient or a residual
      return parts_[part].first_output * element_bytes;
  }
}

void ConvPass::emit(Compiler& c, const std::vector<Argument>& arguments) const {
  if (count() == 1) return c.emit_primitive(descriptions_[0], arguments);
  std::vector<int> roles;
  std::vector<Buffer> uses;
  std::vector<std::vector<std::int64_t>> offsets(parts_.size());
  for (const auto& [role, buffer] : arguments) {
    if (!buffer) continue;
    roles.push_back(role);
    uses.push_back(buffer);
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      offsets[part].push_back(offset_bytes(role, part, element_bytes(c.settings().precision)));
    }
  }
  const OneThread one_thread;
  std::vector<Primitive> primitives;
  std::int64_t scratch_bytes = 0;
  for (const auto& description : descriptions_) {
    scratch_bytes = std::max(scratch_bytes, primitives.emplace_back(description, roles).scratch_bytes());
  }
  const Pieces scratch = c.allocate_pieces(scratch_bytes);
  uses.push_back(scratch.buffer);
  c.emit(primitives[0].kernel() + ":parts", uses, Compiler::on_team([=, kinds = kinds_](Member me) {
           me.take(std::ssize(offsets), [&](std::int64_t part) {
             std::array<const void*, 8> addresses{};
             for (std::size_t i = 0; i < roles.size(); ++i) {
               addresses.at(i) = uses[i].data<std::byte>() + offsets[part][i];
             }
             primitives[kinds[part]].run(std::span(addresses).first(roles.size()), scratch.of(me.index));
           });
         }));
}

}  // namespace dnnsweep::onednn
