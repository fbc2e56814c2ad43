// A grouped matmul in int8 and fp8.
#pragma once

#include "backends/onednn/grouped_matmul.hpp"

namespace dnnsweep::onednn {

/// `input` is in 8 bits. Returns the output, in the activations' type.
Buffer emit_eight_bit_groups(CpuLowering& cpu, const GroupedMatmul& matmul, Buffer input, Precision precision,
                             float input_scale);

}  // namespace dnnsweep::onednn
