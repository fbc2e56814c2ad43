// Rows, and a fixture that makes a report of them.
#pragma once

#include <gtest/gtest.h>

#include "suite/results/columns.hpp"
#include "tests/support/command.hpp"
#include "tests/support/sample_rows.hpp"

namespace dnnsweep::testing {

using Rows = std::vector<Row>;

/// A step of `new` takes batch x layers ms, and it runs out of memory with 10 nodes at batch 4. A step of
/// `old` takes 3 x layers ms.
inline Rows two_platforms() {
  Rows rows;
  for (const int layers : {1, 3}) {
    for (const int nodes : {5, 10}) {
      for (const int batch : {1, 2, 4}) {
        const std::string id = fc_id(nodes, batch, layers);
        rows.push_back(timed_row(id, "old", 3.0 * layers));
        rows.push_back(nodes * batch == 40 ? untimed_row(id, "new", Status::out_of_memory, "too large")
                                           : timed_row(id, "new", batch * layers));
      }
    }
  }
  return rows;
}

/// As two_platforms(), but `new` computes something else at a batch of 1.
inline Rows with_mismatches() {
  Rows rows = two_platforms();
  for (Row& row : rows) {
    const bool wrong = row.backend == "new" && row.spec[Key::batch] == 1;
    row.checksum.assign(checksum_size, wrong ? -1 : 1);
  }
  return rows;
}

/// Five nights of two cases on one host. The third is 2.7 times slower, under another instruction set.
inline Rows nights() {
  Rows rows;
  for (int day = 1; day <= 5; ++day) {
    for (const int batch : {1, 2}) {
      Row& row = rows.emplace_back(on_day(timed_row(fc_id(8, batch), "a",
                                                    day != 3     ? 1
                                                    : batch == 1 ? 2.43
                                                                 : 3),
                                          day));
      row.host = "east";
      row.round_ms = row.round_ms_min = {*row.step_ms, *row.step_ms, *row.step_ms};
      if (day == 3) row.environment = "ONEDNN_MAX_CPU_ISA=SSE41";
    }
  }
  return rows;
}

class Report : public ::testing::Test {
 protected:
  Outcome report(const Rows& rows, const std::string& more = "") const {
    folder.write("in.csv", format_results(rows));
    return folder.run("dnnsweep report in.csv -o report.html " + more);
  }

  Scratch folder;
};

}  // namespace dnnsweep::testing
