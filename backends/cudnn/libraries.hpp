// The versions and files of NVIDIA's libraries in this process.
#pragma once

#include "backends/worker/protocol.hpp"

namespace dnnsweep::cudnn {

/// Such as "CUDA 13.0", from the runtime's or the driver's number.
std::string cuda_version(int number);

/// Fills in `library` and `library_path`. Throws if the user selected a cuDNN, and it or its sub-libraries
/// would come from elsewhere.
void describe_libraries(Description& description);

/// Throws `unsupported`, with both versions, if the graph needs a newer cuDNN than the one that is loaded.
void require_cudnn_version_for(const Graph& graph);

}  // namespace dnnsweep::cudnn
