// Whether all the rows of a pair computed the same thing.
#pragma once

#include "suite/compare/pairs.hpp"
#include "suite/results/same_work.hpp"

namespace dnnsweep {

/// Checks each side's last `ok` row against every `ok` row of the other side, and includes what re-measuring
/// found. The notes are those of the first mismatch, or else of the two last rows. The pair is `unverified`
/// only if all of these are. Both sides must have an `ok` row.
WorkCheck check_work(const Pair& pair);

}  // namespace dnnsweep
