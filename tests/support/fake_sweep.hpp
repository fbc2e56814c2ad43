// A small sweep on the fake worker, run as a user would.
#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "suite/results/columns.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep::testing {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;

/// sweep.yaml has three cases, which differ in their batch: 1, 2 and 3.
class FakeSweep : public ::testing::Test {
 protected:
  FakeSweep() {
    scratch.write("sweep.yaml",
                  "backends: [fake=fake-worker]\n"
                  "threads: 1\n"
                  "sweeps: [{model: fc, layers: 1, nodes: 4, input: 3, output: 2, batch: [1, 2, 3]}]\n");
  }

  /// `variables` configure the fake worker.
  static std::string command(const std::string& options, const std::string& variables = "") {
    return fmt::format("FAKE_LOG=log {} dnnsweep run sweep.yaml -o out.csv {}", variables, options);
  }
  Outcome run(const std::string& options = "", const std::string& variables = "") const {
    return scratch.run(command(options, variables));
  }

  std::vector<Row> rows(const std::string& file = "out.csv") const {
    std::vector<Row> all = read_results(scratch.path() / file);
    std::ranges::stable_sort(all, {}, [](const Row& row) { return row.spec[Key::batch]; });
    return all;
  }

  std::vector<std::string> statuses() const {
    std::vector<std::string> found;
    for (const Row& row : rows()) found.emplace_back(name_of(row.status));
    return found;
  }

  /// The requests of this name that workers have received, in their order.
  std::vector<nlohmann::json> requests(const std::string& name) const {
    std::vector<nlohmann::json> found;
    std::ifstream log(scratch.path() / "log");
    for (std::string line; std::getline(log, line);) {
      auto request = nlohmann::json::parse(line, nullptr, false);
      if (request.is_object() && request["request"] == name) found.push_back(std::move(request));
    }
    return found;
  }

  template <class Field = int>
  std::vector<Field> logged(const std::string& name, const char* field) const {
    std::vector<Field> values;
    for (const nlohmann::json& request : requests(name)) values.push_back(request.at(field).get<Field>());
    return values;
  }

  /// Makes ./worker, a script that runs `commands` and then the fake worker. $N counts its starts from 1.
  void wrap_worker(const std::string& commands) const {
    scratch.run("rm -f starts");
    const auto path = scratch.write(
        "worker",
        fmt::format("#!/bin/sh\necho >>starts\nN=$(wc -l <starts)\n{}\nexec fake-worker\n", commands));
    permissions(path, std::filesystem::perms::owner_all);
  }

  bool exists(const std::string& name) const { return std::filesystem::exists(scratch.path() / name); }
  void clear_log() const { std::filesystem::remove(scratch.path() / "log"); }

  Scratch scratch;
};

template <class Range>
std::size_t count_distinct(const Range& values) {
  return std::set(values.begin(), values.end()).size();
}

}  // namespace dnnsweep::testing
