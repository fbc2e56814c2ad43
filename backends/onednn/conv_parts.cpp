#include "backends/onednn/conv_parts.hpp"

#include "backends/onednn/team.hpp"

namespace dnnsweep::onednn {
namespace {

std::int64_t pixels(const Shape& image) { return product({image[0], image[2], image[3]}); }

bool worth_cutting(const ConvShapes& whole, std::int64_t count) {
  return count > 1 &&
         product({element_count(whole.filter), pixels(whole.output)}) >= count * least_task_multiply_adds;
}

/// These images, and these rows of either side.
ConvPart part_of(const ConvShapes& whole, Range images, Range input_rows, Range output_rows) {
  ConvPart part{whole};
  ConvShapes& shapes = part.shapes;
  const auto narrow = [&](Shape& image, Range rows) {
    const std::int64_t first = (images.begin * image[2] + rows.begin) * image[3] * image[1];
    image[0] = images.size();
    image[2] = rows.size();
    return first;
  };
  part.first_input = narrow(shapes.input, input_rows);
  part.first_output = narrow(shapes.output, output_rows);
  shapes.padding_before[0] += input_rows.begin - output_rows.begin * whole.strides[0];
  if (input_rows.end < whole.input[2] || output_rows.end < whole.output[2]) {
    const std::int64_t reach = (output_rows.end - 1) * whole.strides[0] + whole.filter[2];
    shapes.padding_after[0] = reach - whole.padding_before[0] - input_rows.end;
  }
  return part;
}

std::vector<ConvPart> cut_batch(const ConvShapes& whole, std::int64_t count) {
  const std::int64_t batch = whole.input[0];
  if (batch % count != 0 || !worth_cutting(whole, count)) return {};
  std::vector<ConvPart> parts;
  for (std::int64_t first = 0; first < batch; first += batch / count) {
    parts.push_back(
        part_of(whole, {first, first + batch / count}, {0, whole.input[2]}, {0, whole.output[2]}));
  }
  return parts;
}

/// Cuts the batch, or else the `height` rows of each image, with part_for(image, rows).
template <class PartFor>
std::vector<ConvPart> cut_images(const ConvShapes& whole, std::int64_t count, std::int64_t height,
                                 const PartFor& part_for) {
  const std::int64_t batch = whole.input[0];
  if (batch >= count) return cut_batch(whole, count);
  constexpr std::int64_t least_pixels = 200;
  const auto strips = static_cast<int>(count / batch);
  if (count % batch != 0 || whole.padding_before[0] >= whole.filter[2] || !worth_cutting(whole, count) ||
      pixels(whole.output) < count * least_pixels || whole.output[2] < 2 * std::int64_t{strips}) {
    return {};
  }
  std::vector<ConvPart> parts;
  for (std::int64_t image = 0; image < batch; ++image) {
    for (int strip = 0; strip < strips; ++strip) {
      parts.push_back(part_for(Range{image, image + 1}, Member{strip, strips}.share(height)));
    }
  }
  return parts;
}

}  // namespace

std::vector<ConvPart> cut_output(const ConvShapes& whole, std::int64_t count) {
  return cut_images(whole, count, whole.output[2], [&](Range image, Range rows) {
    const std::int64_t top = rows.begin * whole.strides[0] - whole.padding_before[0];
    const std::int64_t bottom = top + (rows.size() - 1) * whole.strides[0] + whole.filter[2];
    return part_of(whole, image, {std::max<std::int64_t>(top, 0), std::min(bottom, whole.input[2])}, rows);
  });
}

std::vector<ConvPart> cut_input(const ConvShapes& whole, std::int64_t count) {
  if (whole.strides[0] > 1) return cut_batch(whole, count);
  return cut_images(whole, count, whole.input[2], [&](Range image, Range rows) {
    const std::int64_t top = rows.begin + whole.padding_before[0] - (whole.filter[2] - 1);
    const std::int64_t bottom = rows.end + whole.padding_before[0];
    return part_of(whole, image, rows, {std::max<std::int64_t>(top, 0), std::min(bottom, whole.output[2])});
  });
}

std::vector<ConvPart> cut_sums(const ConvShapes& whole, std::int64_t count) {
  constexpr std::int64_t least_pixels = 640;
  if (pixels(whole.output) < count * least_pixels || element_count(whole.filter) > most_partial_sums)
    return {};
  return cut_output(whole, count);
}

// This also keeps a part's channels in cache. The same few channels of a wide NHWC image would share few
// cache sets, and come from memory on each visit.
std::vector<ConvPart> cut_channels(const ConvShapes& whole, std::int64_t count) {
  const std::int64_t channels = whole.output[1];
  if (whole.filter[1] != whole.input[1] || !worth_cutting(whole, count)) return {};
  for (const std::int64_t width : {64, 32, 16}) {
    if (channels % width != 0 || channels / width < count) continue;
    ConvPart part{whole};
    part.shapes.output[1] = part.shapes.filter[0] = width;
    std::vector<ConvPart> parts;
    for (; std::ssize(parts) < channels / width; part.first_output += element_count(part.shapes.output)) {
      parts.push_back(part);
    }
    return parts;
  }
  return {};
}

}  // namespace dnnsweep::onednn
