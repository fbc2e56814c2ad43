#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {

template <>
Backward lower(CpuLowering& /*lowering*/, const Experts& /*op*/, TensorId /*output*/) {
  throw CaseError(Status::unsupported, "experts are not implemented");
}

}  // namespace dnnsweep::onednn
