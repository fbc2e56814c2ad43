// A scratch folder with the files that a release wrote.
#pragma once

#include <gmock/gmock.h>

#include "suite/io/csv_table.hpp"
#include "suite/results/columns.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep::testing {

class ReleasedFiles : public ::testing::Test {
 protected:
  using Cells = std::vector<std::string>;

  explicit ReleasedFiles(const char* folder) {
    std::filesystem::copy(source_dir() / "tests/release" / folder, scratch.path());
  }

  Outcome succeed(const std::string& command) const {
    Outcome outcome = scratch.run(command);
    EXPECT_EQ(outcome.status, 0) << command << '\n' << outcome.err;
    return outcome;
  }

  std::vector<Row> rows(const std::string& file) const { return read_results(scratch.path() / file); }

  Cells column(const std::string& file, const std::string& name) const {
    const CsvTable table = CsvTable::read(scratch.path() / file, {"case"});
    Cells cells;
    for (std::size_t row = 0; row < table.size(); ++row)
      cells.emplace_back(table.text(row, table.find(name)));
    return cells;
  }

  Cells columns(const std::string& file) const {
    return CsvTable::read(scratch.path() / file, {"case"}).columns();
  }

  void expect_every_cell_kept(const std::string& file) const {
    scratch.write("again.csv", format_results(rows(file)));
    for (const std::string& name : columns(file))
      EXPECT_EQ(column("again.csv", name), column(file, name)) << file << name;
  }

  /// Gives `plan.csv` as the output too, which a later release must know as a plan.
  void expect_the_same_plan() const {
    succeed("cp plan.csv new.csv && dnnsweep plan sweep.yaml --backend fake=fake-worker -o new.csv");
    for (const std::string& name : columns("plan.csv")) {
      if (name == "estimated_s") continue;
      EXPECT_EQ(column("new.csv", name), column("plan.csv", name)) << name;
    }
  }

  Scratch scratch;
};

}  // namespace dnnsweep::testing
