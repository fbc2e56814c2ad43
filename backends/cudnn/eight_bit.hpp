// Dense and conv nodes in int8 and fp8.
#pragma once

#include "backends/cudnn/lowering.hpp"

namespace dnnsweep::cudnn {

void emit_eight_bit(GpuLowering& gpu, const Dense& op, TensorId output, Precision precision);
void emit_eight_bit(GpuLowering& gpu, const Conv& op, TensorId output, Precision precision);

}  // namespace dnnsweep::cudnn
