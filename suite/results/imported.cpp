#include "suite/results/imported.hpp"

#include <fmt/format.h>

#include <cmath>

#include "models/family.hpp"
#include "models/graph/work.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {

Row imported_row(const PublishedPlatform& platform) {
  Row row;
  row.backend = row.device = one_line(trimmed(platform.name));
  if (row.backend.empty()) throw InputError("--platform needs a name");
  if (platform.peak_tflops_per_s) row.peak_gflops_per_s = 1000 * *platform.peak_tflops_per_s;
  row.bandwidth_gb_per_s = platform.bandwidth_gb_per_s;
  for (const double ceiling : {row.peak_gflops_per_s.value_or(1), row.bandwidth_gb_per_s.value_or(1)}) {
    if (!std::isfinite(ceiling) || ceiling <= 0)
      throw InputError("--peak-tflops and --bandwidth-gb must be above 0");
  }
  row.source = "imported";
  return row;
}

void count_imported_work(Row& row) {
  row.spec = complete(row.spec);
  const Work work = count_work(build_graph(row.spec));
  row.params = work.params;
  row.step_flops = work.step_flops;
  row.step_bytes = work.step_bytes;
}

void set_imported_time(Row& row, double step_ms) {
  constexpr double min_ms = 1e-6;
  constexpr double max_ms = 365 * 24 * 3600e3;
  if (std::isnan(step_ms) || step_ms < min_ms || step_ms > max_ms) {
    throw ModelError(
        fmt::format("a step would take {:.3g} ms, which is not between a nanosecond and a year; check the "
                    "value and its unit",
                    step_ms));
  }
  row.step_ms = step_ms;
  derive(row);
}

}  // namespace dnnsweep
