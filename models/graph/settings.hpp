// How a model is run: what a step does, in which precision, and from which seed.
#pragma once

#include <cstdint>

#include "models/graph/names.hpp"

namespace dnnsweep {

enum class Mode { train, infer, decode, prefill };
constexpr auto names(Mode) { return name_list("train", "infer", "decode", "prefill"); }

enum class Precision { fp32, tf32, bf16, fp16, int8, fp8, w8a16, w4a16 };
constexpr auto names(Precision) {
  return name_list("fp32", "tf32", "bf16", "fp16", "int8", "fp8", "w8a16", "w4a16");
}

/// The operands of matmuls that a precision stores in 8 bits or fewer.
enum class Quantised { nothing, weights, weights_and_inputs };

constexpr Quantised quantised_operands(Precision precision) {
  switch (precision) {
    case Precision::fp32:
    case Precision::tf32:
    case Precision::bf16:
    case Precision::fp16:
      return Quantised::nothing;
    case Precision::w8a16:
    case Precision::w4a16:
      return Quantised::weights;
    case Precision::int8:
    case Precision::fp8:
      return Quantised::weights_and_inputs;
  }
  unknown_value(precision);
}

constexpr bool is_quantised(Precision precision) {
  return quantised_operands(precision) != Quantised::nothing;
}
constexpr bool quantises_inputs(Precision precision) {
  return quantised_operands(precision) == Quantised::weights_and_inputs;
}

enum class Optimizer { rmsprop, sgd, momentum, adam };
constexpr auto names(Optimizer) { return name_list("rmsprop", "sgd", "momentum", "adam"); }

/// Where a step's batch comes from: it is on the device already, or is copied from the host's memory before
/// the step, or beside the step before.
enum class Feed { device, serial, overlapped };
constexpr auto names(Feed) { return name_list("device", "serial", "overlapped"); }

/// The size of one activation. What a quantised precision does not quantise is in bf16.
constexpr int element_bytes(Precision precision) {
  switch (precision) {
    case Precision::fp32:
    case Precision::tf32:
      return 4;
    case Precision::bf16:
    case Precision::fp16:
    case Precision::int8:
    case Precision::fp8:
    case Precision::w8a16:
    case Precision::w4a16:
      return 2;
  }
  unknown_value(precision);
}

/// How many fp32 values an optimizer keeps for each parameter.
constexpr int state_count(Optimizer optimizer) {
  switch (optimizer) {
    case Optimizer::sgd:
      return 0;
    case Optimizer::momentum:
      return 1;
    case Optimizer::rmsprop:
    case Optimizer::adam:
      return 2;
  }
  unknown_value(optimizer);
}

struct Settings {
  Mode mode = Mode::train;
  Precision precision = Precision::fp32;
  Optimizer optimizer = Optimizer::rmsprop;  // training only
  double learning_rate = 0.001;              // training only
  std::int64_t seed = 42;
  std::int64_t ranks = 1;  // training only
  Feed feed = Feed::device;

  bool training() const { return mode == Mode::train; }
  std::int64_t rank_count() const { return training() ? ranks : 1; }
  bool data_parallel() const { return rank_count() > 1; }
  bool precision_fits_mode() const { return !training() || !is_quantised(precision); }
  bool operator==(const Settings&) const = default;
};

}  // namespace dnnsweep
