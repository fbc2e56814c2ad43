#include "backends/onednn/conv_tiles.hpp"

#include "backends/onednn/threads.hpp"

namespace dnnsweep::onednn {
namespace {

std::int64_t pixels(const Shape& image) { return product({image[0], image[2], image[3]}); }

bool worth_splitting(const ConvShapes& full, std::int64_t count) {
  return count > 1 &&
         product({element_count(full.filter), pixels(full.output)}) >= count * least_task_multiply_adds;
}

/// Every tile of the images reads the whole filter. If that is large, oneDNN's own split by channels reads
/// less.
bool filter_outweighs_tile(const ConvShapes& full, std::int64_t count) {
  constexpr std::int64_t most_weights_a_pixel = 8192;
  return element_count(full.filter) > most_weights_a_pixel * pixels(full.output) / count;
}

/// The tile with these images, and these rows of the input and of the output.
ConvTile tile_of(const ConvShapes& full, Range images, Range input_rows, Range output_rows) {
  ConvTile tile{full};
  ConvShapes& shapes = tile.shapes;
  const auto narrow = [&](Shape& image, Range rows) {
    const std::int64_t first = (images.begin * image[2] + rows.begin) * image[3] * image[1];
    image[0] = images.size();
    image[2] = rows.size();
    return first;
  };
  tile.first_input = narrow(shapes.input, input_rows);
  tile.first_output = narrow(shapes.output, output_rows);
  shapes.padding_before[0] += input_rows.begin - output_rows.begin * full.strides[0];
  if (input_rows.end < full.input[2] || output_rows.end < full.output[2]) {
    const std::int64_t reach = (output_rows.end - 1) * full.strides[0] + full.filter[2];
    shapes.padding_after[0] = reach - full.padding_before[0] - input_rows.end;
  }
  return tile;
}

std::vector<ConvTile> split_batch(const ConvShapes& full, std::int64_t count) {
  const std::int64_t batch = full.input[0];
  if (batch % count != 0 || !worth_splitting(full, count) || filter_outweighs_tile(full, count)) return {};
  std::vector<ConvTile> tiles;
  for (std::int64_t first = 0; first < batch; first += batch / count) {
    tiles.push_back(tile_of(full, {first, first + batch / count}, {0, full.input[2]}, {0, full.output[2]}));
  }
  return tiles;
}

/// Splits the batch, or else the `height` rows of each image, with tile_for(image, rows).
template <class TileFor>
std::vector<ConvTile> split_images(const ConvShapes& full, std::int64_t count, std::int64_t height,
                                   const TileFor& tile_for) {
  const std::int64_t batch = full.input[0];
  if (batch >= count) return split_batch(full, count);
  constexpr std::int64_t least_pixels = 200;
  const auto strips = static_cast<int>(count / batch);
  if (count % batch != 0 || full.padding_before[0] >= full.filter[2] || !worth_splitting(full, count) ||
      filter_outweighs_tile(full, count) || pixels(full.output) < count * least_pixels ||
      full.output[2] < 2 * std::int64_t{strips}) {
    return {};
  }
  std::vector<ConvTile> tiles;
  for (std::int64_t image = 0; image < batch; ++image) {
    for (int strip = 0; strip < strips; ++strip) {
      tiles.push_back(tile_for(Range{image, image + 1}, Thread{strip, strips}.share(height)));
    }
  }
  return tiles;
}

}  // namespace

std::vector<ConvTile> split_output(const ConvShapes& full, std::int64_t count) {
  return split_images(full, count, full.output[2], [&](Range image, Range rows) {
    const std::int64_t top = rows.begin * full.strides[0] - full.padding_before[0];
    const std::int64_t bottom = top + (rows.size() - 1) * full.strides[0] + full.filter[2];
    return tile_of(full, image, {std::max<std::int64_t>(top, 0), std::min(bottom, full.input[2])}, rows);
  });
}

std::vector<ConvTile> split_input(const ConvShapes& full, std::int64_t count) {
  if (full.strides[0] > 1) return split_batch(full, count);
  return split_images(full, count, full.input[2], [&](Range image, Range rows) {
    const std::int64_t top = rows.begin + full.padding_before[0] - (full.filter[2] - 1);
    const std::int64_t bottom = rows.end + full.padding_before[0];
    return tile_of(full, image, rows, {std::max<std::int64_t>(top, 0), std::min(bottom, full.output[2])});
  });
}

std::vector<ConvTile> split_reduction(const ConvShapes& full, std::int64_t count) {
  constexpr std::int64_t least_pixels = 640;
  if (pixels(full.output) < count * least_pixels || count * element_count(full.filter) > most_partial_sums)
    return {};
  return split_output(full, count);
}

// This also keeps a tile's channels in cache. The same few channels of a wide NHWC image would map to few
// cache sets, and be read from memory on each access.
std::vector<ConvTile> split_channels(const ConvShapes& full, std::int64_t count) {
  const std::int64_t channels = full.output[1];
  if (full.filter[1] != full.input[1] || !worth_splitting(full, count)) return {};
  for (const std::int64_t width : {64, 32, 16}) {
    if (channels % width != 0 || channels / width < count) continue;
    ConvTile tile{full};
    tile.shapes.output[1] = tile.shapes.filter[0] = width;
    std::vector<ConvTile> tiles;
    for (; std::ssize(tiles) < channels / width; tile.first_output += element_count(tile.shapes.output)) {
      tiles.push_back(tile);
    }
    return tiles;
  }
  return {};
}

}  // namespace dnnsweep::onednn
