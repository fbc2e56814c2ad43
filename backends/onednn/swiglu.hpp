// SiLU(gate) * up, where each input row is `width` gates and then `width` ups. `size` is that of the output.
#pragma once

#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {

void emit_swiglu(CpuLowering& cpu, Buffer input, Buffer output, std::int64_t size, std::int64_t width);

/// `saved` is the forward pass's input, and `of_input` may be the same buffer.
void emit_swiglu_gradient(CpuLowering& cpu, Buffer saved, Buffer gradient, Buffer of_input, std::int64_t size,
                          std::int64_t width);

}  // namespace dnnsweep::onednn
