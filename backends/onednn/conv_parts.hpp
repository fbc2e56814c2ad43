// How a pass of a convolution is cut into parts, for threads to take one by one. Each part is a convolution
// in its own right. The limits here are from trials on two cores with AVX-512.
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

struct ConvPart {
  ConvShapes shapes;
  std::int64_t first_input = 0;  // an element of the whole NHWC tensor
  std::int64_t first_output = 0;
};

// Each of these gives `count` parts or some more; or none, if the shapes do not allow it or it would not pay.

/// Some images, or some rows of one image, of the output.
std::vector<ConvPart> cut_output(const ConvShapes& whole, std::int64_t count);
/// The same of the input, with all of the output that it reaches.
std::vector<ConvPart> cut_input(const ConvShapes& whole, std::int64_t count);
/// Like cut_output, where each part must pay for a weight gradient of its own.
std::vector<ConvPart> cut_sums(const ConvShapes& whole, std::int64_t count);
/// Some output channels, of an output that is regrouped as [part][N][H][W][channels of a part].
std::vector<ConvPart> cut_channels(const ConvShapes& whole, std::int64_t count);

}  // namespace dnnsweep::onednn
