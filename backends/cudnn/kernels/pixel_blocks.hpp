// Kernels that rearrange images of 3 channels into blocks of pixels, and back.
#pragma once

#include "backends/cudnn/kernels/values.hpp"

namespace dnnsweep::cudnn {

/// Images of 3 channels, cut into blocks of 2 x 2 pixels. A block has a slot of 4 channels for each of its
/// pixels.
struct PixelBlocks {
  static constexpr int channels = 3;
  static constexpr int slot_size = 4;
  static constexpr int side = 2;
  Index images = 0;
  Index height = 0, width = 0;  // in pixels
  Index rows = 0, columns = 0;  // in blocks
  Index margin = 0;             // the zeros above and to the left of an image

  constexpr Index slots() const { return images * rows * columns * side * side; }
  /// Where a slot's pixel is in the images. It is empty for a slot of padding.
  constexpr Segment pixel_of(Index slot) const {
    const Index block = slot / (Index{side} * side), row = block / columns, image = row / rows;
    const int within = static_cast<int>(slot - block * side * side);
    const Index y = (row - image * rows) * side + within / side - margin;
    const Index x = (block - row * columns) * side + within % side - margin;
    if (image >= images || y < 0 || y >= height || x < 0 || x >= width) return {0, 0, 0};
    return {((image * height + y) * width + x) * channels, 0, channels};
  }
};

/// A thread writes two slots, which are one pack.
struct SpaceToDepth {
  static constexpr auto name = "space_to_depth";
  Values images, blocks;
  PixelBlocks shape;

  constexpr Grid grid() const { return {1, shape.slots() * PixelBlocks::slot_size}; }
  Index count() const { return grid().packs(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    constexpr int half = PixelBlocks::slot_size;
    const Pack first = images.load(shape.pixel_of(2 * i)), second = images.load(shape.pixel_of(2 * i + 1));
    blocks.store(Segment::in_row(0, i * pack_size, grid().columns),
                 pack_of([&](int k) { return (k < half ? first : second)[k % half]; }));
  }
};

struct DepthToSpace {
  static constexpr auto name = "depth_to_space";
  Values blocks, images;
  PixelBlocks shape;
  bool adds = false;  // to what `images` holds

  Index count() const { return shape.slots(); }
  DNNSWEEP_DEVICE void operator()(Index slot) const {
    const Segment pixel = shape.pixel_of(slot);
    Pack x = blocks.load({slot * PixelBlocks::slot_size, 0, pixel.size});
    if (adds) x += images.load(pixel);
    images.store(pixel, x);
  }
};

DNNSWEEP_KERNEL(SpaceToDepth);
DNNSWEEP_KERNEL(DepthToSpace);

}  // namespace dnnsweep::cudnn
