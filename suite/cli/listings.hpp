// The outputs of `compare` for a fleet and for profiles.
#pragma once

#include "suite/compare/fleet.hpp"
#include "suite/compare/formats.hpp"
#include "suite/compare/operations.hpp"

namespace dnnsweep {

/// A table for people, the same as CSV, and sentences that sum it up.
struct Listing {
  std::vector<TableColumn> columns;
  std::vector<Cells> rows = {};
  std::string csv = {};
  std::vector<std::string> summary = {};

  /// Throws InputError for the formats that only a comparison of cases has.
  std::string format(Format format, const Screen& screen) const;
};

Listing list_fleet(std::span<const MemberFinding> findings, Metric metric, bool strict);

/// At most `top` of the changed operations.
Listing list_operations(std::span<const Pair> pairs, double threshold, std::size_t top);

}  // namespace dnnsweep
