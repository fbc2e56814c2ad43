// Splits one pass of a convolution into tiles, which threads run as separate tasks. Each tile is itself a
// convolution. The thresholds were tuned on two cores with AVX-512.
#pragma once

#include <vector>

#include "models/graph/tensor.hpp"

namespace dnnsweep::onednn {

/// Images are [N, C, H, W] and the filter is [K, C / groups, k, k]; the rest are for H and W.
struct ConvShapes {
  Shape input, output, filter;
  Shape strides, padding_before, padding_after;

  bool operator==(const ConvShapes&) const = default;
};

struct ConvTile {
  ConvShapes shapes;
  std::int64_t first_input = 0;  // an element offset in the full NHWC tensor
  std::int64_t first_output = 0;
};

// Each function returns at least `count` tiles, or none if the shapes do not allow it or tiling would be
// slower.

/// Splits the output by images, or by the rows of each image.
std::vector<ConvTile> split_output(const ConvShapes& full, std::int64_t count);
/// Splits the input in the same way. A tile includes all of the output that its input contributes to.
std::vector<ConvTile> split_input(const ConvShapes& full, std::int64_t count);
/// Like split_output, with higher thresholds, because each tile writes its own copy of the weight gradient.
std::vector<ConvTile> split_reduction(const ConvShapes& full, std::int64_t count);
/// Splits the output channels. The output must be regrouped as [tile][N][H][W][channels of a tile].
std::vector<ConvTile> split_channels(const ConvShapes& full, std::int64_t count);

}  // namespace dnnsweep::onednn
