// One pass of a convolution: a single call of oneDNN on all threads, or a single-threaded call for each tile.
#pragma once

#include "backends/onednn/conv_tiles.hpp"
#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {

class ConvPass {
 public:
  using Describe = std::function<dnnl::primitive_desc(const ConvShapes&)>;

  /// The tiles are ignored unless oneDNN picks the full convolution's kernel for each, and one weight layout
  /// for all. `weights_role` is DNNL_ARG_WEIGHTS or DNNL_ARG_DIFF_WEIGHTS.
  ConvPass(const Describe& describe, int weights_role, const ConvShapes& full, std::vector<ConvTile> tiles);

  /// The layout of the whole filter.
  const Layout& weights() const { return weights_; }
  /// The number of oneDNN calls.
  std::int64_t count() const { return std::ssize(tiles_); }
  /// The layout of an argument in the first call.
  Layout layout(int role) const { return layout_of(descriptions_[0], role); }
  std::int64_t weight_bytes() const { return bytes_of(layout(weights_role_)); }

  /// The tiles' weight gradients are written consecutively.
  void emit(CpuLowering& cpu, const std::vector<Argument>& arguments) const;

 private:
  Layout weights_of(const dnnl::primitive_desc& description) const {
    return layout_of(description, weights_role_);
  }
  std::int64_t offset_bytes(int role, std::size_t tile) const;

  int weights_role_;
  std::vector<dnnl::primitive_desc> descriptions_;  // one for each tile shape
  std::vector<ConvTile> tiles_;
  std::vector<std::size_t> kinds_;  // for each tile, its index in descriptions_
  Layout weights_;
};

}  // namespace dnnsweep::onednn
