// Starting a platform's worker for a case of several ranks.
#pragma once

#include <memory>

#include "suite/workers/platform.hpp"

namespace dnnsweep {

/// Throws CaseError with `unsupported`, and the remedy, if the platform cannot run that many ranks,
/// which may be one. It starts nothing.
void require_ranks(const Platform& platform, std::int64_t ranks);

/// For ranks that require_ranks() accepts. Throws CaseError.
std::unique_ptr<Worker> start_ranks(const Platform& platform, std::int64_t ranks, Seconds timeout);

}  // namespace dnnsweep
