// Small graphs that between them use every op with each of its options.
#pragma once

#include <functional>

#include "models/graph/builder.hpp"

namespace dnnsweep::verify {

struct Entry {
  std::string name;
  std::function<void(Builder&)> build;
  std::vector<Mode> modes = {Mode::train, Mode::infer};
  std::int64_t seed = 42;

  /// It trains by plain gradient descent, in steps long enough to show in the loss.
  Graph graph(Mode mode, Precision precision) const;
};

std::vector<Entry> op_table();
/// Matmuls and convolutions so large that the oneDNN backend tiles them on two threads, and on three.
std::vector<Entry> tiling_table();

}  // namespace dnnsweep::verify
