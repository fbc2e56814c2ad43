// The output of a kernel that can write the 8-bit input of the next layer itself.
#pragma once

#include "backends/cudnn/kernels/quantise.hpp"

namespace dnnsweep::cudnn {

constexpr bool has_eight_bits(Type type) {
  switch (type) {
    case Type::int8:
    case Type::fp8:
      return true;
    case Type::fp32:
    case Type::bf16:
    case Type::fp16:
    case Type::int32:
      break;
  }
  return false;
}

/// If y has 8 bits, its rows must be whole packs. It then gets the bytes that Quantise would make of a result
/// in bf16.
template <class Access>
DNNSWEEP_DEVICE void store_result(Values y, float inverse_scale, Segment segment, const Pack& pack) {
  if (!has_eight_bits(y.type)) return Access::store(y, segment, pack);
  const Pack scaled =
      pack_of([&](int k) { return __bfloat162float(__float2bfloat16(pack[k])) * inverse_scale; });
  *reinterpret_cast<std::uint64_t*>(static_cast<std::uint8_t*>(y.data) + segment.at) =
      eight_bit_pack(scaled, y.type);
}

}  // namespace dnnsweep::cudnn
