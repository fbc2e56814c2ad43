#include "backends/cudnn/lowering.hpp"

namespace dnnsweep::cudnn {

template <>
Backward lower(GpuLowering& /*lowering*/, const Experts& /*op*/, TensorId /*output*/) {
  throw CaseError(Status::unsupported, "experts are not implemented");
}

}  // namespace dnnsweep::cudnn
