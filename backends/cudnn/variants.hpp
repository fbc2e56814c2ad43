// Variants: other ways to run an op, which give the same result and may be faster on some card.
#pragma once

#include <set>

#include "models/graph/names.hpp"

namespace dnnsweep::cudnn {

enum class Variant {
  padded_cells,        // a recurrent stack whose width is padded with zeros
  packed_sequences,    // cuDNN's packed layout, which is the same bytes when all lengths are equal
  persistent_static,   // cuDNN's recurrent algorithm that keeps the weights on the chip between positions
  persistent_small,    // the same, for small widths
  persistent_dynamic,  // the same, compiled for the case's sizes
  padded_dense,        // a dense layer whose inputs and outputs are padded with zeros
  padded_channels,     // a convolution of an image whose 3 channels are padded to 4
  space_to_depth,      // the same with stride 2, as one with stride 1 of 2 x 2 blocks of 16 channels
  split_batch_norm,    // a batch norm that reads several inputs in place, without concatenating them
  max_pool_indices,    // a max pool that stores the position of each maximum for its backward pass
  second_stream,       // each layer's weight gradient runs beside its data gradient
};
constexpr auto names(Variant) {
  return name_list("padded_cells", "packed_sequences", "persistent_static", "persistent_small",
                   "persistent_dynamic", "padded_dense", "padded_channels", "space_to_depth",
                   "split_batch_norm", "max_pool_indices", "second_stream");
}

using Variants = std::set<Variant>;

}  // namespace dnnsweep::cudnn
