// Synthetic rows, and what a comparison finds in them.
#pragma once

#include <fmt/format.h>

#include <deque>
#include <stdexcept>

#include "suite/compare/comparison.hpp"
#include "suite/results/statistics.hpp"

namespace dnnsweep::testing {

using RunRows = std::vector<Row>;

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
inline RunRows steady_run(std::vector<double> times = {}) {
  times.resize(8, 10);
  RunRows rows;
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

/// The rows live as long as the program.
inline Side side_of(std::vector<RunRows> runs, const std::string& name) {
  static std::deque<Row> kept;
  Side side;
  for (RunRows& rows : runs) {
    Source& source = side.emplace_back(fmt::format("{}{}", name, side.size()));
    for (Row& row : rows) {
      if (row.run_id.empty()) row.run_id = source.name;
      source.rows.push_back(&kept.emplace_back(std::move(row)));
    }
  }
  return side;
}

inline std::vector<Pair> pairs_of(const std::vector<RunRows>& baseline, const RunRows& candidate,
                                  const std::vector<std::string>& ignored = {}) {
  return join(side_of(baseline, "base"), side_of({candidate}, "new"), ignored);
}

struct Judged : Comparison {
  explicit Judged(Comparison comparison) : Comparison(std::move(comparison)) {}
  explicit Judged(std::vector<Pair> pairs, const Criteria& criteria = {})
      : Comparison(compare(std::move(pairs), criteria)) {}
  Judged(const RunRows& baseline, const RunRows& candidate, const Criteria& criteria = {})
      : Judged(pairs_of({baseline}, candidate), criteria) {}

  const Finding& operator[](int layers) const {
    for (const Finding& finding : findings) {
      if (finding.pair.row().spec[Key::layers] == layers) return finding;
    }
    throw std::out_of_range("there is no such finding");
  }
};

}  // namespace dnnsweep::testing
