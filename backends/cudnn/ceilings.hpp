// Measures a card's peak FLOP/s and memory bandwidth, for rooflines.
#pragma once

#include "backends/cudnn/device.hpp"
#include "backends/worker/protocol.hpp"

namespace dnnsweep::cudnn {

Ceilings measure_ceilings(Device& device, Precision precision);

}  // namespace dnnsweep::cudnn
