// Whether two rows computed the same thing.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "suite/results/row.hpp"

namespace dnnsweep {

struct WorkCheck {
  bool mismatch = false;
  /// The checksums cannot tell whether the two computed the same: a side has none, or has more than
  /// max_verified_layers quantised layers.
  bool unverified = false;
  /// What differs. Smaller differences in `grad_norm`, the drop of the loss and a quantised checksum are
  /// noted without being a mismatch, as two correct runs of a deep network can have them.
  std::vector<std::string> notes = {};
};

/// Leaves out what a row lacks, and what must differ because the cases do in an ignored key. The notes call
/// the baseline `baseline_name`.
WorkCheck check_work(const Row& baseline, const Row& candidate, std::string_view baseline_name = "BASE");

/// What `unverified` means, as the end of a sentence.
std::string why_unverified();

}  // namespace dnnsweep
