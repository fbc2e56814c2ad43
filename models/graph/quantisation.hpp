// Which ops a quantised precision covers, and how it stores their weights. docs/precisions.md defines them.
#pragma once

#include "models/graph/graph.hpp"

namespace dnnsweep {

/// The matmuls of `op` that `precision` covers.
std::vector<MatmulOperands> quantised_matmuls(const Op& op, const Tensors& tensors, Precision precision);

/// Weights as symmetric integers. A scale is the largest magnitude among its weights over `largest`.
struct IntegerFormat {
  int bits = 8;
  int largest = 127;
  std::int64_t group = 0;  // the inputs of an output that share a scale; 0: all of them
  bool bf16_scales = false;

  /// The scales of one output.
  std::int64_t groups(std::int64_t inputs) const { return group == 0 ? 1 : (inputs + group - 1) / group; }
};

/// Absent for fp8, whose weights are E4M3 with one scale, and for the float precisions.
constexpr std::optional<IntegerFormat> integer_format(Precision precision) {
  switch (precision) {
    case Precision::int8:  // with larger weights, oneDNN's 16-bit partial sums saturate without VNNI
      return IntegerFormat{.largest = 63};
    case Precision::w8a16:
      return IntegerFormat{.largest = 127, .bf16_scales = true};
    case Precision::w4a16:
      return IntegerFormat{.bits = 4, .largest = 7, .group = 32, .bf16_scales = true};
    case Precision::fp32:
    case Precision::tf32:
    case Precision::bf16:
    case Precision::fp16:
    case Precision::fp8:
      return {};
  }
  unknown_value(precision);
}

/// The packed size of a weight in a quantised precision, with its scales.
std::int64_t quantised_bytes(const Tensor& weight, Precision precision);

}  // namespace dnnsweep
