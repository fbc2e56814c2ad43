// Synthetic rows, and what a comparison finds in them.
#pragma once

#include <fmt/format.h>

#include <stdexcept>

#include "suite/compare/comparison.hpp"
#include "suite/results/statistics.hpp"

namespace dnnsweep::testing {

using Rows = std::vector<Row>;

/// A case is told by its `layers`.
inline Row timed(int layers, const std::vector<double>& rounds) {
  Row row;
  row.spec = Case::from_id(fmt::format("fc/layers={}/nodes=8/input=8/output=8/batch=4", layers));
  row.backend = "fake";
  row.round_ms = row.round_ms_min = rounds;
  row.step_ms = median(rounds);
  row.params = 100;
  row.step_flops = 1000;
  row.loss = 2;
  row.grad_norm = 1.5;
  row.loss_after = 1.75;
  row.checksum.assign(checksum_size, 1);
  derive(row);
  return row;
}

inline Row steady(int layers, double ms) { return timed(layers, {ms, ms * 1.004, ms * 1.01}); }

/// Eight cases of 10 ms, but for the first ones.
inline Rows steady_run(std::vector<double> times = {}) {
  times.resize(8, 10);
  Rows rows;
  for (const double ms : times) rows.push_back(steady(static_cast<int>(rows.size()) + 1, ms));
  return rows;
}

inline Row ended(int layers, Status status) {
  Row row;
  row.spec = steady(layers, 1).spec;
  row.backend = "fake";
  row.status = status;
  derive(row);
  return row;
}

inline Side side_of(std::vector<Rows> runs, const std::string& name) {
  Side side;
  for (Rows& rows : runs) {
    const std::string run_id = fmt::format("{}{}", name, side.size());
    for (Row& row : rows) row.run_id = row.run_id.empty() ? run_id : row.run_id;
    side.push_back(make_source(run_id, std::move(rows)));
  }
  return side;
}

inline std::vector<Pair> pairs_of(const std::vector<Rows>& baseline, const Rows& candidate,
                                  const std::vector<std::string>& ignored = {}) {
  return join(side_of(baseline, "base"), side_of({candidate}, "new"), ignored);
}

struct Judged {
  explicit Judged(std::vector<Pair> joined, const Criteria& criteria = {})
      : pairs(std::move(joined)), all(compare(pairs, criteria)) {}
  Judged(const Rows& baseline, const Rows& candidate, const Criteria& criteria = {})
      : Judged(pairs_of({baseline}, candidate), criteria) {}

  const Finding& operator[](int layers) const {
    for (const Finding& finding : all.findings) {
      if (finding.pair->row().spec[Key::layers] == layers) return finding;
    }
    throw std::out_of_range("there is no such finding");
  }

  std::vector<Pair> pairs;
  Comparison all;
};

}  // namespace dnnsweep::testing
