// Dense and conv nodes in int8 and fp8.
#pragma once

#include "backends/onednn/conv_tiles.hpp"
#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {

void emit_eight_bit_dense(CpuLowering& cpu, const Dense& op, TensorId out, Precision precision);
void emit_eight_bit_conv(CpuLowering& cpu, const Conv& op, TensorId out, Precision precision,
                         const ConvShapes& shapes);

}  // namespace dnnsweep::onednn
