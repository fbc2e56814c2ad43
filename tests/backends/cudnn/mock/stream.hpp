// Streams and graphs. Work runs as late as CUDA allows, which is when someone waits for it, so a missing wait
// gives a wrong result every time. Work holds copies of its arguments: capture freezes them.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>

#include "tests/backends/cudnn/mock/refusal.hpp"

namespace dnnsweep::mock {

using Work = std::function<void()>;

/// Adds work to a stream, or to the graph that it is capturing. `cost` is what it adds to the device's clock.
void enqueue(cudaStream_t stream, Work work, double cost = 1);
void wait_for(cudaStream_t stream);
void wait_for_device();

/// For calls that are illegal during capture: if one is under way, invalidates it and throws.
void forbid_capture();

/// Runs the body of one of the runtime's entry points. cudaGetLastError() gives a refusal once more.
cudaError_t cuda_call(const Body& body, const Place& place = Place::current());

}  // namespace dnnsweep::mock
