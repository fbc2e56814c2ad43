// The verdict on a case whose two builds were measured again in turn.
#pragma once

#include "suite/compare/statistic.hpp"

namespace dnnsweep {

/// Each round of one side's last run was measured right beside the same round of the other's. A burst slows
/// both, so their ratio needs no quiet moment. `cases` are those of the whole comparison.
Change judge_in_turn(const BothSides& rounds, double threshold, std::size_t cases);

}  // namespace dnnsweep
