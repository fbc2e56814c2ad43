// How the threads share a recurrent layer. oneDNN's own threading synchronises them several times at each
// position of the sequence, which costs more than a narrow cell does. Threads that each take some of the
// sequences never wait for each other, but each reads all the weights and has its own copy of their gradient.
#pragma once

#include <cstdint>

namespace dnnsweep::onednn {

/// A matrix of up to this many values stays near a core while it is read at every position.
inline constexpr std::int64_t weights_in_cache = 1 << 18;

struct CellShape {
  std::int64_t batch = 0;
  std::int64_t weights = 0;  // in one of a layer's two matrices
  bool training = false;
};

struct RecurrentSplit {
  int threads = 1;
  bool by_batch = false;  // each thread runs a single-threaded primitive on its own sequences
};

RecurrentSplit split_recurrent(const CellShape& cell, int threads);

}  // namespace dnnsweep::onednn
