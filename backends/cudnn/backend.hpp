// The backend for NVIDIA GPUs. docs/gpu.md says how it works, and what has been tested.
#pragma once

#include "backends/worker/backend.hpp"

namespace dnnsweep::cudnn {

struct BackendOptions {
  bool simulated = false;  // the program is linked to a mock for the device, and may never be timed
};

std::unique_ptr<Backend> make_backend(BackendOptions options = {});

}  // namespace dnnsweep::cudnn
