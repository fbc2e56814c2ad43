// How a matmul of training runs: in which tiles, and on which of oneDNN's kernels. The rules read only the
// shapes, the instruction set and the number of threads. Their limits were tuned on two cores.
#pragma once

#include <vector>

#include "backends/onednn/threads.hpp"

namespace dnnsweep::onednn {

/// Ranges of a matmul's M, N and K axes.
struct Tile {
  Range rows, columns, depth;
};

/// Of out = a b, where out is row-major.
struct MatmulShape {
  Tile full;
  bool a_row_major = true;
  bool b_row_major = true;
  bool fp32 = true;
};

enum class MatmulKernel {
  sgemm,
  primitive,
  packed_primitive,  // after a reorder of b
};

struct MatmulPlan {
  MatmulKernel kernel = MatmulKernel::primitive;
  std::vector<Tile> tiles = {};  // each is a single-threaded call; none: one call with oneDNN's own threading
};

MatmulPlan plan_matmul(const MatmulShape& shape, Vectors vectors, int threads);

}  // namespace dnnsweep::onednn
