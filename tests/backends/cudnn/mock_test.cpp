// Checks that the mock is as strict as the other tests assume.
#include <cublasLt.h>
#include <gmock/gmock.h>

#include "tests/backends/cudnn/mock/array.hpp"
#include "tests/backends/cudnn/mock/stream.hpp"
#include "tests/backends/cudnn/mock/thread_group.hpp"
#include "tests/backends/cudnn/on_device.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsNan;

/// A matmul of two column-major 2 x 2 matrices in cuBLASLt.
class Matmul {
 public:
  Matmul() {
    cublasLtCreate(&handle_);
    cublasLtMatmulDescInit(&operation_, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    cublasLtMatmulPreferenceInit(&preference_);
  }
  ~Matmul() { cublasLtDestroy(handle_); }

  /// Returns the refusal, if there is one.
  std::string run(const float* a, const float* b, float* d, cudaStream_t stream) {
    cublasLtMatrixLayoutOpaque_t layout{};
    cublasLtMatrixLayoutInit(&layout, CUDA_R_32F, 2, 2, leading);
    cublasLtMatmulHeuristicResult_t found{};
    int count = 0;
    cublasLtMatmulAlgoGetHeuristic(handle_, &operation_, &layout, &layout, &layout, &layout, &preference_, 1,
                                   &found, &count);
    const cublasStatus_t status = cublasLtMatmul(handle_, &operation_, &alpha, a, &layout, b, &layout, &beta,
                                                 d, &layout, d, &layout, &found.algo, nullptr, 0, stream);
    return status == CUBLAS_STATUS_SUCCESS ? "" : cublasLtGetStatusString(status);
  }

  float alpha = 1;
  float beta = 0;
  std::int64_t leading = 2;

 private:
  cublasLtHandle_t handle_ = nullptr;
  cublasLtMatmulDescOpaque_t operation_{};
  cublasLtMatmulPreferenceOpaque_t preference_{};
};

class MockDevice : public OnDevice {
 protected:
  float* a = upload<float>({1, 2, 3, 4});
  float* d = allocate<float>(4);
  Matmul matmul;
};

TEST_F(MockDevice, StartsMemoryAsNan) {
  EXPECT_THAT(download(d, 4), Each(IsNan()));
  matmul.beta = 1;
  ASSERT_EQ(matmul.run(a, a, d, stream), "");
  EXPECT_THAT(download(d, 4), Each(IsNan()));
}

TEST_F(MockDevice, FaultsWhenTheHostTouchesItsMemory) {
  EXPECT_DEATH(*static_cast<volatile float*>(d) = 1, "");
}

TEST_F(MockDevice, FaultsWhenAKernelWritesPastAnAllocation) {
  const auto overrun = [&] {
    mock::enqueue(stream, [&] { static_cast<volatile float*>(d)[64] = 1; });
    cudaStreamSynchronize(stream);
  };
  EXPECT_DEATH(overrun(), "");
}

TEST_F(MockDevice, WorksOnlyWhenItIsWaitedFor) {
  float first = 0;
  cudaMemcpyAsync(&first, a, sizeof first, cudaMemcpyDeviceToHost, stream);
  EXPECT_EQ(first, 0);
  cudaStreamSynchronize(stream);
  EXPECT_EQ(first, 1);
}

TEST_F(MockDevice, RefusesWhatTheDocumentationForbids) {
  const auto refusal = [&](const float* left, float* result, cudaStream_t on) {
    std::string text = matmul.run(left, a, result, on);
    EXPECT_NE(cudaStreamSynchronize(stream), cudaSuccess) << "a misuse must fail every later call";
    cudaDeviceReset();
    return text;
  };
  const std::array<float, 4> on_host{};
  EXPECT_THAT(refusal(on_host.data(), d, stream), HasSubstr("A is not in device memory"));
  EXPECT_THAT(refusal(a, allocate<float>(3), stream), HasSubstr("ends 4 bytes past its allocation"));
  EXPECT_THAT(refusal(allocate<float>(8) + 1, d, stream), HasSubstr("A is not aligned to 256 bytes"));
  EXPECT_THAT(refusal(a, a, stream), HasSubstr("D overlaps A"));
  EXPECT_THAT(refusal(a, d, nullptr), HasSubstr("the default stream"));
  matmul.leading = 1;
  EXPECT_THAT(refusal(a, d, stream), HasSubstr("leading dimension"));
}

TEST_F(MockDevice, FreezesArgumentsOnCaptureButNotMemory) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
  ASSERT_EQ(matmul.run(a, a, d, stream), "");
  ASSERT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
  cudaGraphInstantiate(&executable, graph, 0);
  EXPECT_THAT(download(d, 4), Each(IsNan())) << "capturing runs nothing";

  matmul.alpha = 100;
  cudaGraphLaunch(executable, stream);
  EXPECT_THAT(download(d, 4), ElementsAre(7, 10, 15, 22));
  cudaMemsetAsync(a, 0, 4 * sizeof(float), stream);
  cudaGraphLaunch(executable, stream);
  EXPECT_THAT(download(d, 4), Each(0));
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
}

TEST_F(MockDevice, LosesACaptureToAWaitOrAnAllocation) {
  void* address = nullptr;
  for (const bool waits : {true, false}) {
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
    EXPECT_NE(waits ? cudaStreamSynchronize(stream) : cudaMalloc(&address, 1), cudaSuccess);
    cudaGraph_t graph = nullptr;
    EXPECT_EQ(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
  }
}

TEST_F(MockDevice, RunsAForkedStreamAtItsJoinAndLosesACaptureWithoutOne) {
  cudaStream_t branch = nullptr;
  cudaEvent_t event = nullptr;
  cudaStreamCreateWithFlags(&branch, cudaStreamNonBlocking);
  cudaEventCreate(&event);
  const auto wait = [&](cudaStream_t waiting, cudaStream_t awaited) {
    cudaEventRecordWithFlags(event, awaited, cudaEventRecordDefault);
    EXPECT_EQ(cudaStreamWaitEvent(waiting, event, 0), cudaSuccess);
  };
  wait(branch, stream);
  ASSERT_EQ(matmul.run(a, a, d, branch), "");
  EXPECT_THAT(download(d, 4), Each(IsNan()));
  cudaMemsetAsync(a, 0, 4 * sizeof(float), stream);
  wait(stream, branch);
  EXPECT_THAT(download(d, 4), Each(0)) << "a write that races with the branch must show";

  cudaGraph_t graph = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
  wait(branch, stream);
  EXPECT_EQ(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
  cudaEventDestroy(event);
  cudaStreamDestroy(branch);
}

TEST(MockThreadGroup, ReducesOverAllOfItsThreads) {
  using mock::ThreadGroup;
  std::vector<float> seen;
  ThreadGroup::run(3, [&](const ThreadGroup& group) {
    const auto rank = static_cast<float>(group.rank);
    seen.push_back(group.max(group.sum(rank + 1) * 10 - rank));
  });
  EXPECT_THAT(seen, ElementsAre(60, 60, 60));
  const auto divergent = [](const ThreadGroup& group) { group.rank == 0 ? group.sum(1) : 0; };
  EXPECT_THROW(ThreadGroup::run(2, divergent), mock::Refusal);
}

TEST(MockArray, RoundsToTheNearestAndTiesToEven) {
  const auto rounded = [](mock::Type type, const std::vector<float>& values) {
    mock::Array array({std::ssize(values)});
    array.values = values;
    return std::move(array).rounded(type).values;
  };
  using enum mock::Type;
  EXPECT_THAT(rounded(bf16, {0x1.01p0F, 0x1.03p0F, 0x1.011p0F}), ElementsAre(1, 0x1.04p0F, 0x1.02p0F));
  EXPECT_THAT(rounded(tf32, {0x1.002p0F, 0x1.006p100F}), ElementsAre(1, 0x1.008p100F));
  EXPECT_THAT(rounded(fp16, {65519, -65520, 0x1.8p-24F, 0x1p-25F}),
              ElementsAre(65504, -INFINITY, 0x1p-23F, 0));
}

}  // namespace
}  // namespace dnnsweep::testing
