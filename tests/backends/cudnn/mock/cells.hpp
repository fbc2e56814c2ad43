// The arithmetic of one recurrent layer, by the formulas of cuDNN's reference, from a zero state.
#pragma once

#include <cudnn.h>

#include "tests/backends/cudnn/mock/array.hpp"

namespace dnnsweep::mock {

/// A layer's sums before any activation, or their gradients: [T, N, gates * H], the gates in the order of
/// cuDNN's ids.
struct GateSums {
  Array input;  // W x + bW
  Array state;  // R h + bR
};

struct Cells {
  cudnnRNNMode_t mode = CUDNN_RNN_TANH;
  Type stored = Type::fp32;      // of the hidden state
  Type multiplied = Type::fp32;  // of the operands of matmuls

  Index gates() const { return mode == CUDNN_LSTM ? 4 : mode == CUDNN_GRU ? 3 : 1; }

  /// Returns the hidden states [T, N, H]. `sums.state` comes holding bR; R h is added to it.
  Array forward(GateSums& sums, const Array& state_weights) const;
  /// From what forward() left and gave, and the gradient of the hidden states.
  GateSums backward(const GateSums& sums, const Array& state_weights, const Array& hidden,
                    Array gradient) const;
};

}  // namespace dnnsweep::mock
