// How a model is run: what a step does, in which precision, and from which seed.
#pragma once

#include <cstdint>

#include "models/graph/names.hpp"

namespace dnnsweep {

enum class Mode { train, infer, decode, prefill };
constexpr auto names(Mode) { return name_list("train", "infer", "decode", "prefill"); }

enum class Precision { fp32, tf32, bf16, fp16 };
constexpr auto names(Precision) { return name_list("fp32", "tf32", "bf16", "fp16"); }

enum class Optimizer { rmsprop, sgd, momentum, adam };
constexpr auto names(Optimizer) { return name_list("rmsprop", "sgd", "momentum", "adam"); }

/// The size of one activation.
constexpr int element_bytes(Precision precision) {
  switch (precision) {
    case Precision::fp32:
    case Precision::tf32:
      return 4;
    case Precision::bf16:
    case Precision::fp16:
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

  bool training() const { return mode == Mode::train; }
  bool operator==(const Settings&) const = default;
};

}  // namespace dnnsweep
