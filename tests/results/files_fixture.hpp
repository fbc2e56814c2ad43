// A scratch folder and three rows, for the tests of results on the disk.
#pragma once

#include <gtest/gtest.h>

#include "tests/results/rows.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep::testing {

class Files : public ::testing::Test {
 protected:
  std::string file(const std::string& name, const std::vector<Row>& rows) const {
    return scratch.write(name, format_results(rows));
  }

  Scratch scratch;
  std::filesystem::path out = scratch.path() / "out.csv";
  Row a = measured_row(1);
  Row b = measured_row(2);
  Row c = measured_row(3);
};

}  // namespace dnnsweep::testing
