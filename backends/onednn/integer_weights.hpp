// The stored form of a weight in w8a16 and w4a16.
#pragma once

#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {

inline constexpr std::int64_t panel_outputs = 64;
inline constexpr std::int64_t group_inputs = 32;
inline constexpr std::int64_t words_ahead = 1024;  // how far the kernels prefetch

/// Integers of 4 or 8 bits in a 32-bit word, the first in the lowest bits. Each is stored plus `offset`, so
/// that a mask alone extracts it.
template <int bits>
struct Packing {
  static constexpr int per_word = 32 / bits;
  static constexpr int words = group_inputs / per_word;  // of one output and group
  static constexpr std::uint32_t mask = (1U << bits) - 1;
  static constexpr int offset = 1 << (bits - 1);
  static constexpr bool scales_groups = bits == 4;  // otherwise an output has a single scale
};

/// A weight [out, in], padded with zeros to panels of outputs and groups of inputs. The outputs of a panel
/// are the innermost axis, so a vector holds several outputs and no sum crosses its lanes.
struct IntegerWeights {
  int bits = 8;
  std::int64_t outputs = 0;
  std::int64_t inputs = 0;
  Buffer words = {};   // uint32 [panel, group, word, output]
  Buffer scales = {};  // bf16 [panel, group, output] with 4 bits, and [panel, output] with 8

  std::int64_t panels() const { return (outputs + panel_outputs - 1) / panel_outputs; }
  std::int64_t groups() const { return (inputs + group_inputs - 1) / group_inputs; }
  std::int64_t scale_groups() const { return bits == 4 ? groups() : 1; }
  std::int64_t word_bytes() const {
    return product({panels(), panel_outputs, groups(), group_inputs * bits / 8});
  }
  std::int64_t scale_bytes() const {
    return product({panels(), panel_outputs, scale_groups(), sizeof(Bf16)});
  }

  std::uint32_t* words_of(std::int64_t panel, std::int64_t group = 0) const {
    return words.data<std::uint32_t>() + (panel * groups() + group) * bits * panel_outputs;
  }
  Bf16* scales_of(std::int64_t panel, std::int64_t group = 0) const {
    return scales.data<Bf16>() + (panel * scale_groups() + group) * panel_outputs;
  }

  /// Calls body(Packing).
  template <class Body>
  void with_packing(const Body& body) const {
    bits == 4 ? body(Packing<4>()) : body(Packing<8>());
  }
};

/// Ranges of a weight's rows, stored one after another.
struct IntegerTiles {
  Buffer stored;
  std::vector<IntegerWeights> tiles;
};

/// Setup seeds and quantises the weight a row at a time. Nodes that take it as one tile share its memory.
IntegerTiles integer_weights(CpuLowering& cpu, TensorId id, Precision precision,
                             const std::vector<Range>& row_ranges);

}  // namespace dnnsweep::onednn
