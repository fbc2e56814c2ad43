// Whether two rows computed the same thing.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "suite/results/row.hpp"

namespace dnnsweep {

struct WorkCheck {
  bool mismatch = false;
  /// The two ran on the same data, but one has no checksum, so a wrong result below fp32 may go unseen.
  bool lacks_checksum = false;
  /// A side is quantised, so only `params`, `step_flops` and a checksum of zeros can show a mismatch.
  bool counts_only = false;
  /// What differs. Smaller differences in `grad_norm` and the drop of the loss are noted without being a
  /// mismatch, as two correct runs of a deep network can have them.
  std::vector<std::string> notes;
};

/// Leaves out what a row lacks, and what must differ because the cases do in an ignored key. The notes call
/// the baseline `baseline_name`.
WorkCheck check_work(const Row& baseline, const Row& candidate, std::string_view baseline_name = "BASE");

/// A sentence for each row that is a mismatch with one of the `earlier` rows of its case.
std::vector<std::string> mismatches_with(const Row& row, std::span<const Row> earlier);

}  // namespace dnnsweep
