// ParaDnn's JSON results of fully connected models, as rows.
#pragma once

#include <string>
#include <vector>

#include "suite/results/imported.hpp"

namespace dnnsweep {

/// The timed jobs, then the others. Only the examples per second are imported: the work is counted from our
/// graph. For tpu-v2, tpu-v3 and v100, what the platform lacks is as in ParaDnn's paper. Throws InputError.
std::vector<Row> import_paradnn(const std::string& path, const PublishedPlatform& platform);

}  // namespace dnnsweep
