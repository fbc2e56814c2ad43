// Looks tokens up in a table, and adds gradients to its rows.
#pragma once

#include "backends/cudnn/kernels/values.hpp"

namespace dnnsweep::cudnn {

struct EmbeddingForward {
  static constexpr auto name = "embedding";
  const std::int32_t* tokens = nullptr;
  Values table, positions, y;
  Grid grid;
  Index first_position = 0;
  Index length = 1;

  Index count() const { return grid.packs(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const Segment segment = grid.segment(i);
    const Index row = grid.row_of(i);
    Pack sum = table.load(segment.from(tokens[row] * grid.columns));
    if (positions.data) sum += positions.load(segment.from((first_position + row % length) * grid.columns));
    y.store(segment, sum);
  }
};

/// A thread handles one element, so that the atomic additions of a warp touch few cache lines.
struct EmbeddingBackward {
  static constexpr auto name = "embedding_backward";
  const std::int32_t* tokens = nullptr;
  Values dy;
  float* table_gradient = nullptr;
  Grid grid;

  Index count() const { return grid.rows * grid.columns; }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    float* sum = table_gradient + tokens[i / grid.columns] * grid.columns + i % grid.columns;
#ifdef __CUDACC__
    atomicAdd(sum, dy[i]);
#else
    *sum += dy[i];
#endif
  }
};

DNNSWEEP_KERNEL(EmbeddingForward);
DNNSWEEP_KERNEL(EmbeddingBackward);

}  // namespace dnnsweep::cudnn
