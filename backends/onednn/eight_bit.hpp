// Dense and conv nodes in int8 and fp8.
#pragma once

#include "backends/onednn/conv_tiles.hpp"
#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {

/// On AVX2 without VNNI, oneDNN's int8 matmul packs its weight again in every call, and its 1 x 1 convolution
/// does not.
bool runs_dense_as_conv(Precision precision);

void emit_eight_bit_dense(CpuLowering& cpu, const Dense& op, TensorId out, Precision precision);
void emit_eight_bit_conv(CpuLowering& cpu, const Conv& op, TensorId out, Precision precision,
                         const ConvShapes& shapes);

}  // namespace dnnsweep::onednn
