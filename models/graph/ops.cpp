#include "models/graph/ops.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <type_traits>
#include <utility>

namespace dnnsweep {
namespace {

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

/// The number of window positions along an axis.
std::int64_t window_count(std::int64_t size, std::int64_t window, std::int64_t stride, std::int64_t padding,
                          bool round_up = false) {
  const std::int64_t room = size + 2 * padding - window + (round_up ? stride - 1 : 0);
  if (room < 0) {
    throw ModelError(fmt::format("the image is too small: a window of {} meets a map of {}", window, size));
  }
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

/// The shape of attention's result, for an input that contains `parts` of Q, K and V.
Shape attended_shape(const Tensor& input, std::int64_t parts, std::int64_t heads) {
  const Shape& in = shape_of_rank(input, 3);
  const std::int64_t width = in[2] / parts;
  expect_shape(input, {in[0], in[1], width * parts});
  if (width % heads != 0)
    throw ModelError(fmt::format("heads ({}) must divide embedding ({})", heads, width));
  return {in[0], in[1], width};
}

}  // namespace

Shape Dense::shape(const Tensors& tensors) const {
  Shape out = tensors[input].shape;
  const std::int64_t width = shape_of_rank(tensors[weight], 2)[0];
  expect_shape(tensors[weight], {width, out.back()});
  out.back() = width;
  expect_shape(tensors, bias, {width});
  expect_shape(tensors, residual, out);
  return out;
}

std::int64_t Dense::multiply_adds(const Tensors& tensors) const {
  return product({tensors[input].rows(), tensors[weight].size()});
}

Shape Conv::shape(const Tensors& tensors) const {
  const Shape& in = shape_of_rank(tensors[input], 4);
  const Shape& filter = shape_of_rank(tensors[weight], 4);
  expect_shape(tensors[weight], {filter[0], in[1] / groups, filter[2], filter[2]});
  Shape out{in[0], filter[0], window_count(in[2], filter[2], stride, padding),
            window_count(in[3], filter[3], stride, padding)};
  expect_shape(tensors, bias, {filter[0]});
  expect_shape(tensors, residual, out);
  return out;
}

std::int64_t Conv::multiply_adds(const Tensors& tensors) const {
  const Shape out = shape(tensors);
  return product({out[0], out[2], out[3], tensors[weight].size()});
}

Shape BatchNorm::shape(const Tensors& tensors) const {
  Shape out = side_by_side(tensors, inputs);
  expect_shape(tensors[scale], {out[1]});
  expect_shape(tensors[shift], {out[1]});
  expect_shape(tensors, residual, out);
  return out;
}

Shape LayerNorm::shape(const Tensors& tensors) const {
  const Shape& in = tensors[input].shape;
  expect_shape(tensors[scale], {in.back()});
  expect_shape(tensors[shift], {in.back()});
  return in;
}

Shape Pool::shape(const Tensors& tensors) const {
  if (kind == Pooling::average && (padding != 0 || round_up)) {
    throw ModelError("an average pool has no padding and rounds down");
  }
  const Shape& in = shape_of_rank(tensors[input], 4);
  return {in[0], in[1], window_count(in[2], window, stride, padding, round_up),
          window_count(in[3], window, stride, padding, round_up)};
}

Shape GlobalPool::shape(const Tensors& tensors) const {
  const Shape& in = shape_of_rank(tensors[input], 4);
  return {in[0], in[1]};
}

Shape Concat::shape(const Tensors& tensors) const { return side_by_side(tensors, inputs); }

Shape Upsample::shape(const Tensors& tensors) const {
  const Shape& in = shape_of_rank(tensors[input], 4);
  expect_shape(tensors[input], {in[0], in[1], (size + 1) / 2, (size + 1) / 2});
  return {in[0], in[1], size, size};
}

Shape Embedding::shape(const Tensors& tensors) const {
  const Shape& in = shape_of_rank(tensors[tokens], 2);
  const std::int64_t width = shape_of_rank(tensors[table], 2)[1];
  if (positions) {
    expect_shape(tensors[*positions],
                 {std::max(tensors[*positions].shape[0], first_position + in[1]), width});
  }
  return {in[0], in[1], width};
}

std::int64_t Embedding::reads(const Tensors& tensors) const {
  const Shape out = shape(tensors);
  return sum({tensors[tokens].size(), element_count(out), positions ? product({out[1], out[2]}) : 0});
}

Shape Recurrent::shape(const Tensors& tensors) const {
  const Shape& in = shape_of_rank(tensors[input], 3);
  const std::int64_t gates = gate_count(cell) * in[2];
  for (std::size_t layer = 0; layer < input_weights.size(); ++layer) {
    expect_shape(tensors[input_weights.at(layer)], {gates, in[2]});
    expect_shape(tensors[state_weights.at(layer)], {gates, in[2]});
    expect_shape(tensors[input_biases.at(layer)], {gates});
    expect_shape(tensors[state_biases.at(layer)], {gates});
  }
  return in;
}

std::int64_t Recurrent::multiply_adds(const Tensors& tensors) const {
  return product({tensors[input].rows(), std::ssize(input_weights), 2, tensors[input_weights.at(0)].size()});
}

Shape Attention::shape(const Tensors& tensors) const {
  Shape out = attended_shape(tensors[input], memory ? 1 : 3, heads);
  if (memory) {
    if (causal) throw ModelError("attention to a memory cannot be causal");
    expect_shape(tensors[*memory], {out[0], shape_of_rank(tensors[*memory], 3)[1], 2 * out[2]});
  }
  return out;
}

std::int64_t Attention::multiply_adds(const Tensors& tensors) const {
  const Shape out = shape(tensors);
  const std::int64_t keys = tensors[memory.value_or(input)].shape[1];
  // Two matmuls; under the mask a token sees (keys + 1) / 2 positions on average.
  return product({element_count(out), causal ? keys + 1 : 2 * keys});
}

Shape CachedAttention::shape(const Tensors& tensors) const {
  Shape out = attended_shape(tensors[input], 3, heads);
  expect_shape(tensors[input], {out[0], 1, 3 * out[2]});
  expect_shape(tensors, past, {out[0], length(tensors) - 1, 3 * out[2]});
  return out;
}

std::int64_t CachedAttention::multiply_adds(const Tensors& tensors) const {
  return product({element_count(shape(tensors)), 2, length(tensors)});
}

std::int64_t CachedAttention::reads(const Tensors& tensors) const {
  return sum({tensors[input].size(), multiply_adds(tensors)});  // each cached value takes one multiply-add
}

Shape RmsNorm::shape(const Tensors& tensors) const {
  expect_shape(tensors[scale], {tensors[input].shape.back()});
  return tensors[input].shape;
}

Shape SwiGlu::shape(const Tensors& tensors) const {
  Shape out = tensors[input].shape;
  if (out.back() % 2 != 0) throw ModelError(fmt::format("{} has an odd width", tensors[input].name));
  out.back() /= 2;
  return out;
}

Shape LastPosition::shape(const Tensors& tensors) const {
  const Shape& in = shape_of_rank(tensors[input], 3);
  return {in[0], 1, in[2]};
}

std::int64_t GroupedHeads::head_size(const Tensors& tensors) const {
  if (kv_heads < 1 || heads < 1 || heads % kv_heads != 0)
    throw ModelError(fmt::format("kv_heads ({}) must divide heads ({})", kv_heads, heads));
  const std::int64_t width = shape_of_rank(tensors[input], 3)[2], count = heads + 2 * kv_heads;
  if (width % count != 0)
    throw ModelError(
        fmt::format("{} has width {}, which is not {} heads", tensors[input].name, width, count));
  return width / count;
}

Shape Rotary::shape(const Tensors& tensors) const {
  const std::int64_t size = head_size(tensors);
  if (size % 2 != 0) throw ModelError(fmt::format("head_size ({}) must be even", size));
  if (query_scale.has_value() != key_scale.has_value()) throw ModelError("Q and K must both have a scale");
  expect_shape(tensors, query_scale, {size});
  expect_shape(tensors, key_scale, {size});
  return tensors[input].shape;
}

Shape GroupedAttention::shape(const Tensors& tensors) const {
  const std::int64_t size = head_size(tensors);
  return {tensors[input].shape[0], tensors[input].shape[1], heads * size};
}

std::int64_t GroupedAttention::multiply_adds(const Tensors& tensors) const {
  const Shape out = shape(tensors);
  return product({element_count(out), out[1] + 1});
}

std::int64_t GroupedAttention::cache_size(const Tensors& tensors) const {
  return writes_cache ? product({tensors[input].rows(), 2, kv_heads, head_size(tensors)}) : 0;
}

Shape GroupedCachedAttention::shape(const Tensors& tensors) const {
  const std::int64_t size = head_size(tensors);
  const Shape& in = tensors[input].shape;
  expect_shape(tensors[input], {in[0], 1, in[2]});
  if (keys.has_value() != values.has_value()) throw ModelError("a cache needs both keys and values");
  for (const auto& part : {keys, values})
    expect_shape(tensors, part, {in[0] * kv_heads, length(tensors) - 1, size});
  return {in[0], 1, heads * size};
}

std::int64_t GroupedCachedAttention::multiply_adds(const Tensors& tensors) const {
  return product({element_count(shape(tensors)), 2, length(tensors)});
}

Shape Experts::shape(const Tensors& tensors) const {
  const Shape& in = shape_of_rank(tensors[input], 3);
  const std::int64_t x = count(tensors), f = width(tensors);
  if (x > max_count) throw ModelError(fmt::format("experts ({}) must be at most {}", x, max_count));
  if (active > x)
    throw ModelError(fmt::format("active_experts ({}) must be at most experts ({})", active, x));
  expect_shape(tensors[router], {x, in[2]});
  expect_shape(tensors[gate_and_up], {product({x, 2, f}), in[2]});
  expect_shape(tensors[down], {product({x, in[2]}), f});
  expect_shape(tensors, residual, in);
  if (product({in[0], in[1], active}) > INT32_MAX)
    throw ModelError("batch * length * active_experts must be under 2^31");
  return in;
}

std::int64_t Experts::multiply_adds(const Tensors& tensors) const {
  return product({tensors[input].size(), sum({count(tensors), product({active, 3, width(tensors)})})});
}

Shape SoftmaxLoss::shape(const Tensors& tensors) const {
  const Shape& logits = tensors[input].shape;
  expect_shape(tensors[target], Shape(logits.begin(), logits.end() - 1));
  return {1};
}

Shape FocalLoss::shape(const Tensors& tensors) const {
  const Shape& logits = shape_of_rank(tensors[input], 4);
  expect_shape(tensors[target], {logits[0], logits[2], logits[3], tensors[target].shape.back()});
  return {1};
}

Shape HuberLoss::shape(const Tensors& tensors) const {
  expect_shape(tensors[target], tensors[input].shape);
  return {1};
}

std::string_view op_name(const Op& op) {
  return std::visit([](const auto& each) { return each.name; }, op);
}

std::vector<TensorId> operands(const Op& op) {
  std::vector<TensorId> ids;
  const auto collect = [&]<class Field>(const char*, const Field& field) {
    if constexpr (std::is_same_v<Field, TensorId>) {
      ids.push_back(field);
    } else if constexpr (std::is_same_v<Field, std::optional<TensorId>>) {
      if (field) ids.push_back(*field);
    } else if constexpr (std::is_same_v<Field, std::vector<TensorId>>) {
      ids.insert(ids.end(), field.begin(), field.end());
    }
  };
  std::visit([&](const auto& each) { each.fields(each, collect); }, op);
  return ids;
}

const Loss* as_loss(const Op& op) {
  return std::visit(
      []<class Each>(const Each& each) -> const Loss* {
        if constexpr (std::is_base_of_v<Loss, Each>) return &each;
        return nullptr;
      },
      op);
}

Loss* as_loss(Op& op) { return const_cast<Loss*>(as_loss(std::as_const(op))); }

}  // namespace dnnsweep
