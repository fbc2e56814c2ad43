// `plan` and a run's rows go by what the platform has.
#include "suite/io/csv_table.hpp"
#include "tests/support/fake_sweep.hpp"

namespace dnnsweep::testing {
namespace {

class Plan : public FakeSweep {
 protected:
  /// Gives the summary.
  std::string plan(const std::string& options, const std::string& variables = "") const {
    const Outcome outcome = scratch.run(fmt::format("{} dnnsweep plan -o plan.csv {}", variables, options));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }

  std::vector<std::string> column(const std::string& name) const {
    const CsvTable table = CsvTable::read(scratch.path() / "plan.csv", {"case"});
    std::vector<std::string> cells;
    cells.reserve(table.size());
    for (std::size_t row = 0; row < table.size(); ++row)
      cells.emplace_back(table.text(row, table.find(name)));
    return cells;
  }
};

TEST_F(Plan, GivesNoTimeToCasesThatAreUnsupported) {
  EXPECT_THAT(plan("sweep.yaml --set batch=1 --set precision=[fp32,bf16]", "FAKE_LACKS=bf16"),
              HasSubstr("1 will be unsupported (it lacks that precision)"));
  EXPECT_THAT(column("supported"), ElementsAre("yes", "no"));
  EXPECT_THAT(column("estimated_s"), ElementsAre(Not(""), ""));
  for (const char* options : {"sweep.yaml --set feed=overlapped", "sweep.yaml --set batch=2 --set ranks=2",
                              "--backend fake=fake-worker --case "
                              "rnn/lstm/layers=1/embedding=8/length=2/vocab=4/batch=1/infer/int8"})
    EXPECT_THAT(plan(options), HasSubstr("nothing will be measured")) << options;
}

TEST_F(Plan, ShowsACaseBeyondTheTimeoutAsLongerThanASmallerOne) {
  EXPECT_THAT(plan("sweep.yaml --memory 1TB --set layers=4 --set nodes=4096 --set batch=[2048,65536] --set "
                   "timeout=60s"),
              HasSubstr("1 may exceed the timeout"));
  EXPECT_THAT(column("times_out"), ElementsAre("no", "yes"));
  EXPECT_GT(std::stod(column("estimated_s").at(1)), 20 * std::stod(column("estimated_s").at(0)));
}

TEST_F(Plan, AndTheRowsCountAQuantisedCasesFloatsAsTheWorkerStoresThem) {
  const std::string options = "--set batch=2 --set mode=infer --set precision=int8";
  // Of the two layers: the inputs, biases and outputs, and then the weights with a scale for each output.
  const int floats = (6 + 4 + 8) + (8 + 2 + 4), weights = (12 + 4 * 4) + (8 + 2 * 4);
  std::vector<int> memory;
  for (const auto& [type, bytes] : {std::pair("bf16", 2), std::pair("fp32", 4)}) {
    const std::string variables = fmt::format("FAKE_UNQUANTISED={}", type);
    ASSERT_EQ(run("--overwrite " + options, variables).status, 0);
    EXPECT_EQ(rows().at(0).step_bytes, floats * bytes + weights);
    EXPECT_EQ(rows().at(0).quantised_layers, 2);
    plan("sweep.yaml " + options, variables);
    EXPECT_THAT(column("step_bytes"), ElementsAre(fmt::to_string(floats * bytes + weights)));
    memory.push_back(std::stoi(column("memory_bytes").at(0)));
  }
  EXPECT_EQ(memory[1] - memory[0], 2 * (6 + 6 + 8)) << "the biases, the input and the largest activation";
}

}  // namespace
}  // namespace dnnsweep::testing
