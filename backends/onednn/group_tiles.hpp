// How a grouped matmul, in which each group of consecutive rows has its own weight, is split into tasks. The
// rules read only the shapes and the number of threads.
#pragma once

#include <span>
#include <vector>

#include "backends/onednn/threads.hpp"

namespace dnnsweep::onednn {

/// Some columns of a group's output, and so a part of its weight.
struct GroupTile {
  std::int64_t group = 0;
  Range columns;
  std::vector<Range> blocks;  // of the group's rows, a task each; none for a group without rows
};

/// `starts` has the first row of each group, and then the end. The tiles cover every group, in the order in
/// which to store and run them.
std::vector<GroupTile> split_groups(std::span<const std::int64_t> starts, std::int64_t columns,
                                    std::int64_t depth, int threads);

}  // namespace dnnsweep::onednn
