#include "backends/cudnn/status.hpp"

#include <fmt/format.h>

#include <array>

#include "backends/worker/protocol.hpp"

namespace dnnsweep::cudnn {
namespace {

[[noreturn]] void fail(bool no_memory, bool unsupported, std::string_view reason,
                       std::source_location place) {
  const std::string_view file = place.file_name();
  const Status status = no_memory     ? Status::out_of_memory
                        : unsupported ? Status::unsupported
                                      : Status::failed;
  throw CaseError(status, fmt::format("{} ({}:{})", reason, file.substr(file.rfind('/') + 1), place.line()));
}

}  // namespace

void check(cudaError_t status, std::source_location place) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would seem to have failed
  fail(status == cudaErrorMemoryAllocation, false, fmt::format("CUDA: {}", cudaGetErrorString(status)),
       place);
}

void check(cudnnStatus_t status, std::source_location place) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  cudaGetLastError();
  std::array<char, 512> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size());
  fail(status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED,
       CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED,
       fmt::format("{}: {}", cudnnGetErrorString(status), detail.data()), place);
}

void check(cublasStatus_t status, std::source_location place) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  cudaGetLastError();
  fail(status == CUBLAS_STATUS_ALLOC_FAILED,
       status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH,
       fmt::format("cuBLASLt: {}", cublasLtGetStatusString(status)), place);
}

}  // namespace dnnsweep::cudnn
