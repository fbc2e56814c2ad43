// What the op table's entries are written with. Only parameters' gradients can be read, so each op has a
// dense or a conv before it whose weight gradient shows the op's data gradient. Entries named *_large are
// split over threads and blocks.
#pragma once

#include "suite/verify/op_table.hpp"

namespace dnnsweep::verify {

inline constexpr auto relu = Activation::relu;
inline constexpr auto relu6 = Activation::relu6;

struct Entries : std::vector<Entry> {
  using Build = decltype(Entry::build);

  void add(std::string name, Build build);
  void add(std::string name, Mode only, Build build);
};

/// Activations of this shape, computed from an input in [-scale, scale].
TensorId rows(Builder& b, Shape shape, double scale = 1);
TensorId image(Builder& b, const Shape& shape, double scale = 1);

/// Ends a graph in a dense layer and a softmax loss.
void classify(Builder& b, TensorId x);
/// Ends a graph in a loss that tells every position of an image from every other.
void regress(Builder& b, TensorId x);

}  // namespace dnnsweep::verify
