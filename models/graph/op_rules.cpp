#include "models/graph/op_rules.hpp"

#include <fmt/args.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

namespace dnnsweep {

void expect(bool holds, const char* otherwise, std::initializer_list<NumberOrName> arguments) {
  if (holds) return;
  fmt::dynamic_format_arg_store<fmt::format_context> texts;
  for (const NumberOrName& each : arguments)
    texts.push_back(each.tensor ? each.tensor->name : std::to_string(each.number));
  throw ModelError(fmt::vformat(otherwise, texts));
}

void expect_within(std::string_view name, std::int64_t value, std::int64_t min, std::int64_t max) {
  if (value < min || value > max)
    throw ModelError(fmt::format("{} must be from {} to {}, not {}", name, min, max, value));
}

void expect_shape(const Tensor& tensor, const Shape& shape) {
  if (tensor.shape != shape) {
    throw ModelError(fmt::format("{} has shape {}, expected {}", tensor.name, tensor.shape, shape));
  }
}

void expect_shape(const Tensors& tensors, std::optional<TensorId> id, const Shape& shape) {
  if (id) expect_shape(tensors[*id], shape);
}

const Shape& shape_of_rank(const Tensor& tensor, std::size_t rank) {
  if (tensor.shape.size() != rank) {
    throw ModelError(fmt::format("{} has shape {}, expected {} axes", tensor.name, tensor.shape, rank));
  }
  return tensor.shape;
}

std::int64_t window_count(std::int64_t size, std::int64_t window, std::int64_t stride, std::int64_t padding,
                          bool round_up) {
  const std::int64_t room = size + 2 * padding - window + (round_up ? stride - 1 : 0);
  expect(room >= 0, "the image is too small: a window of {} meets a map of {}", {window, size});
  const std::int64_t count = room / stride + 1;
  return round_up && (count - 1) * stride >= size + padding ? count - 1 : count;
}

Shape side_by_side(const Tensors& tensors, const std::vector<TensorId>& images) {
  Shape joined = shape_of_rank(tensors[images.at(0)], 4);
  joined[1] = 0;
  for (const TensorId image : images) {
    const std::int64_t channels = shape_of_rank(tensors[image], 4)[1];
    expect_shape(tensors[image], {joined[0], channels, joined[2], joined[3]});
    joined[1] += channels;
  }
  return joined;
}

}  // namespace dnnsweep
