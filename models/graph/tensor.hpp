// A tensor of a graph: its logical shape, and where its values come from.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <vector>

#include "models/graph/names.hpp"

namespace dnnsweep {

/// A model that cannot be built: shapes that do not fit, or sizes that overflow.
struct ModelError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Sizes in row-major order. Images are [batch, channels, height, width], however a backend stores them.
using Shape = std::vector<std::int64_t>;

/// These throw ModelError where the result does not fit 63 bits.
std::int64_t product(std::initializer_list<std::int64_t> factors);
std::int64_t sum(std::initializer_list<std::int64_t> terms);
std::int64_t element_count(const Shape& shape);

/// An index into Graph::tensors.
enum class TensorId : int {};

enum class Role {
  activation,  // computed by a node
  input,       // seeded real values that take no gradient
  indices,     // seeded integers: tokens and labels
  parameter,
};
constexpr auto names(Role) { return name_list("activation", "input", "indices", "parameter"); }

/// How a seeded tensor is generated. With c uniform in [-1, 1), a real value is offset + scale * c.
struct Fill {
  std::int64_t stream = 0;
  double offset = 0;
  double scale = 0;
  std::int64_t classes = 0;  // indices lie in [0, classes)

  // A tensor may be a strided slice of its stream: element i is drawn from first + i + (i / n) * row_gap,
  // n being the size of the last axis.
  std::int64_t first = 0;
  std::int64_t row_gap = 0;

  /// Whether each real value is rounded to the nearest integer, with ties to even. Only the op tests of the
  /// quantised precisions set it, so that their sums are exact.
  bool rounded = false;

  /// If not empty, a factor for each index of the first axis. Batch-norm folding sets it; it is never sent.
  std::vector<float> row_scales = {};
};

struct Tensor {
  std::string name;
  Role role = Role::activation;
  Shape shape;
  Fill fill = {};

  std::int64_t size() const { return element_count(shape); }
  /// The product of all axes but the last.
  std::int64_t rows() const { return size() / shape.back(); }
};

/// The tensors of a graph, by id.
struct Tensors : std::vector<Tensor> {
  const Tensor& operator[](TensorId id) const { return at(static_cast<std::size_t>(id)); }
  Tensor& operator[](TensorId id) { return at(static_cast<std::size_t>(id)); }
};

}  // namespace dnnsweep
