// Comparing all the rows of some files with a baseline among them, for `show --base`.
#pragma once

#include "suite/io/table.hpp"
#include "suite/results/inputs.hpp"

namespace dnnsweep {

/// A cell for each row of the files. The verdict of a selected row is `baseline`. Both are empty for a row
/// whose case the baseline lacks, and the speedup is empty for a mismatch.
struct SpeedupColumns {
  Cells speedups;
  Cells verdicts;
};

/// The baseline is the rows that match every Selector. Each run of each other platform is compared with those
/// of them on its own host, or with all if its host has none. Throws InputError if no row matches.
SpeedupColumns compare_with_selected(std::span<const InputFile> files, std::span<const std::string> selectors,
                                     const Warn& warn);

}  // namespace dnnsweep
