// Synthetic results whose expected analyses can be computed by hand.
#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "models/family.hpp"
#include "models/graph/work.hpp"
#include "suite/results/row.hpp"

namespace dnnsweep::testing {

/// A timed row on a device with a peak of 100 GFLOP/s and a bandwidth of 20 GB/s.
inline Row timed_row(const std::string& id, const std::string& backend, double step_ms) {
  Row row;
  row.spec = Case::from_id(id);
  const Work work = count_work(build_graph(row.spec));
  row.params = work.params;
  row.step_flops = work.step_flops;
  row.step_bytes = work.step_bytes;
  row.backend = backend;
  row.device = "Test CPU";
  row.threads = 1;
  row.library = "library 1";
  row.step_ms = step_ms;
  row.peak_gflops_per_s = 100;
  row.bandwidth_gb_per_s = 20;
  derive(row);
  return row;
}

inline Row untimed_row(const std::string& id, const std::string& backend, Status status,
                       const std::string& message) {
  Row row = timed_row(id, backend, 1);
  row.status = status;
  row.message = message;
  row.step_ms = row.examples_per_s = row.gflops_per_s = row.utilisation = std::nullopt;
  return row;
}

/// The row with the time and run id of a day in January 2030.
inline Row on_day(Row row, int day) {
  row.time = fmt::format("2030-01-{:02}T03:00:00Z", day);
  row.run_id = fmt::format("night-{}", day);
  return row;
}

inline std::string fc_id(int nodes, int batch, int layers = 2) {
  return fmt::format("fc/layers={}/nodes={}/input=100/output=10/batch={}", layers, nodes, batch);
}

}  // namespace dnnsweep::testing
