// How far two fingerprints may differ: the one table of tolerances. docs/method.md explains it.
#pragma once

#include <cstdint>
#include <optional>

#include "models/graph/settings.hpp"

namespace dnnsweep {

/// Relative errors, within which a run agrees with a golden case.
struct GoldenTolerances {
  double checksum;
  std::optional<double> loss = {};  // absent: it is not judged
  double grad_norm = 0;
  /// The drop is loss - loss_after. It must lie between these multiples of the golden one, widened by the
  /// absolute tolerance `drop_slack`.
  double least_drop = 0, most_drop = 0, drop_slack = 0;
};

/// Relative differences, beyond which two rows of any case are a `mismatch`.
struct PairTolerances {
  double checksum;
  std::optional<double> loss = {};  // absent: it is not judged
  double grad_norm_factor = 2;
  /// A side whose loss does not drop is a mismatch where the other's drops by this fraction of its loss.
  double clear_drop = 1e-3;
  /// A drop up to this fraction of the loss is rounding error, and counts as none.
  double no_drop = 1e-6;
};

/// Quantising moves the logits by far more than rounding does, so this only tells them from unrelated ones.
inline constexpr PairTolerances quantised_pair{0.9};
/// Beyond this many quantised layers, two right results come too near that limit.
inline constexpr std::int64_t max_verified_layers = 64;

struct Tolerances {
  GoldenTolerances golden;
  PairTolerances pair;
};

constexpr Tolerances tolerances(Precision precision) {
  switch (precision) {
    case Precision::fp32:
      return {{1e-4, 2e-5, 2e-3, 0.99, 1.01, 1e-5}, {1e-3, 1e-4}};
    case Precision::tf32:
    case Precision::fp16:
      return {{0.06, 5e-2, 0.3, 0.5, 2, 0}, {0.3, 5e-2}};
    case Precision::bf16:
      return {{0.2, 5e-2, 0.3, 0.5, 2, 0}, {0.3, 5e-2}};
    case Precision::w8a16:
    case Precision::w4a16:
      return {{0.05, 5e-2}, {0.3, 5e-2}};
    case Precision::int8:
      return {{0.3}, quantised_pair};
    case Precision::fp8:
      return {{0.5}, quantised_pair};
  }
  unknown_value(precision);
}

/// Whether the limits of `quantised_pair` apply. With quantised inputs, even two runs in one precision
/// differ widely, as they round what lies between the layers differently.
constexpr bool is_quantised_pair(Precision a, Precision b) {
  return a == b ? quantises_inputs(a) : is_quantised(a) || is_quantised(b);
}

/// Those of the looser precision.
constexpr Tolerances tolerances(Precision a, Precision b) {
  Tolerances looser = tolerances(tolerances(a).golden.checksum > tolerances(b).golden.checksum ? a : b);
  if (is_quantised_pair(a, b)) looser.pair = quantised_pair;
  return looser;
}

}  // namespace dnnsweep
