// Measures oneDNN's peak matmul FLOP/s and the peak memory bandwidth on this process's threads.
#pragma once

#include "backends/worker/protocol.hpp"

namespace dnnsweep::onednn {

Ceilings measure_ceilings(Precision precision);

}  // namespace dnnsweep::onednn
