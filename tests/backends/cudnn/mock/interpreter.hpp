// Runs a graph of operations, one after another, whatever pattern they make.
#pragma once

#include "tests/backends/cudnn/mock/descriptor.hpp"

namespace dnnsweep::mock {

/// Requires that each id names one tensor, which is written at most once and not read before that.
void check_graph(const Descriptor& graph);

/// Checks the pack's addresses and takes a copy of them, and of the values passed by value.
Work bind_pack(const Descriptor& plan, const Descriptor& pack);

}  // namespace dnnsweep::mock
