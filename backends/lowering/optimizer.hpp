// The optimizers' arithmetic, written once for CPU loops and CUDA kernels.
#pragma once

#include <cmath>

#include "models/graph/settings.hpp"

#ifdef __CUDACC__
#define DNNSWEEP_HOST_DEVICE __host__ __device__
#else
#define DNNSWEEP_HOST_DEVICE
#endif

namespace dnnsweep {

/// The coefficients that all parameters share in one step.
struct UpdateRates {
  float rate = 0;
  float square_correction = 1;  // Adam's 1 / (1 - 0.999^t)
};

/// For step number `step`, counted from 1.
DNNSWEEP_HOST_DEVICE inline UpdateRates update_rates(Optimizer optimizer, double learning_rate, double step) {
  if (optimizer != Optimizer::adam) return {static_cast<float>(learning_rate), 1};
  return {static_cast<float>(learning_rate / (1 - std::pow(0.9, step))),
          static_cast<float>(1 / (1 - std::pow(0.999, step)))};
}

/// The velocity starts at 0; the mean square starts at this.
DNNSWEEP_HOST_DEVICE constexpr float initial_square(Optimizer optimizer) {
  return optimizer == Optimizer::rmsprop ? 1 : 0;
}

/// Returns the new weight i. `sgd` touches no state, and `momentum` only `velocity`; the rest may then be
/// null.
template <Optimizer optimizer>
DNNSWEEP_HOST_DEVICE inline float updated(float weight, float g, float* velocity, float* square,
                                          std::int64_t i, UpdateRates rates) {
  if constexpr (optimizer == Optimizer::sgd) {
    return weight - rates.rate * g;
  } else if constexpr (optimizer == Optimizer::momentum) {
    return weight - rates.rate * (velocity[i] = 0.9F * velocity[i] + g);
  } else if constexpr (optimizer == Optimizer::rmsprop) {
    const float s = square[i] = 0.9F * square[i] + 0.1F * g * g;
    return weight - (velocity[i] = 0.9F * velocity[i] + rates.rate * g / std::sqrt(s + 1));
  } else {
    const float m = velocity[i] = 0.9F * velocity[i] + 0.1F * g;
    const float s = square[i] = 0.999F * square[i] + 0.001F * g * g;
    return weight - rates.rate * m / (std::sqrt(s * rates.square_correction) + 1e-8F);
  }
}

}  // namespace dnnsweep
