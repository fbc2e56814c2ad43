// run, plan, info and check: their options, what they print, and their exit status.
#include <fcntl.h>
#include <unistd.h>

#include "suite/io/csv_table.hpp"
#include "suite/verify/golden.hpp"
#include "suite/workers/machine.hpp"
#include "suite/workers/process.hpp"
#include "tests/support/fake_sweep.hpp"

namespace dnnsweep::testing {
namespace {

using RunCommand = FakeSweep;
using PlanCommand = FakeSweep;
using InfoCommand = FakeSweep;
using CheckCommand = FakeSweep;
using ::testing::ContainsRegex;

TEST(Program, HasHelpWithExamplesAndAVersion) {
  const Scratch scratch;
  for (const char* name : {"", "run", "plan", "info", "check"}) {
    const Outcome outcome = scratch.run(fmt::format("dnnsweep {} --help", name));
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, HasSubstr(fmt::format("Examples:\n  dnnsweep {}", name)));
  }
  EXPECT_THAT(scratch.run("dnnsweep --version").out, ContainsRegex("^dnnsweep [0-9]+\\.[0-9]+"));
  EXPECT_EQ(scratch.run("dnnsweep").status, 2);
  EXPECT_EQ(scratch.run("dnnsweep walk").status, 2);
}

TEST_F(RunCommand, PrintsATableAndSaysWhereTheResultsAre) {
  const Outcome outcome = scratch.run("FAKE_STEP_MS=2.5 dnnsweep run --threads 1 sweep.yaml");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, ContainsRegex("fc/layers=1/nodes=4/input=3/output=2/batch=3/train +2.50 "));
  EXPECT_THAT(outcome.err, ContainsRegex("\n0/9 rounds done, about [^\n]* left"));
  EXPECT_EQ(outcome.err.find_first_of("\r\033"), std::string::npos);
  const auto file = std::filesystem::directory_iterator(scratch.path() / "results")->path();
  EXPECT_THAT(outcome.err, HasSubstr("3 rows (3 ok) in results/" + file.filename().string()));
  EXPECT_THAT(read_results(file), SizeIs(3));
}

TEST_F(RunCommand, RedrawsOneLineOnATerminal) {
  const Descriptor terminal(posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK));
  if (terminal.get() < 0 || unlockpt(terminal.get()) != 0) GTEST_SKIP() << "no pseudo-terminal";
  const std::string name = ptsname(terminal.get());
  const Descriptor held_open(open(name.c_str(), O_RDWR | O_NOCTTY));
  ASSERT_EQ(run("--set rounds=1 2>" + name, "TERM=xterm").status, 0);
  std::array<char, 4096> shown{};
  ASSERT_GT(read(terminal.get(), shown.data(), shown.size() - 1), 0);
  EXPECT_THAT(shown.data(), ContainsRegex("\r\033\\[K\\[[# ]+\\] 2/3 rounds"));
}

TEST_F(RunCommand, WritesOnlyCsvToStandardOutput) {
  ASSERT_EQ(scratch.run("dnnsweep run sweep.yaml -o - >piped.csv").status, 0);
  EXPECT_THAT(rows("piped.csv"), SizeIs(3));
  EXPECT_EQ(std::ranges::count(scratch.read("piped.csv"), '\n'), 4);
}

TEST_F(RunCommand, OverwritesOnlyOnRequest) {
  scratch.write("out.csv", "precious\n");
  EXPECT_EQ(run().status, 2);
  EXPECT_EQ(run("--resume").status, 2);
  EXPECT_EQ(scratch.run("dnnsweep plan sweep.yaml -o out.csv").status, 2);
  EXPECT_EQ(scratch.run("FAKE_LOG=log dnnsweep run sweep.yaml -o no/folder.csv").status, 2);
  EXPECT_EQ(scratch.read("out.csv"), "precious\n");
  EXPECT_THAT(requests("load"), IsEmpty());
  EXPECT_EQ(run("--overwrite").status, 0);
  EXPECT_THAT(rows(), SizeIs(3));
}

TEST_F(RunCommand, RefusesBadUsageBeforeItMakesAFile) {
  for (const auto& [options, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"--shard 2/2", "the last is 1/2"},
           {"--shard 2", "I/N"},
           {"--shard ''", "empty"},
           {"--budget 20", "such as 90s"},
           {"--tag rack", "KEY=VALUE"},
           {"--tag a=1 --tag a=2", "twice"},
           {"--threads 0", "1 or more"},
           {"--threads 5000", "would share"},
           {"--backend nosuch", "no backend 'nosuch'"},
           {"--backend a=./nosuch", "not a program"},
           {"--backend a=fake-worker --backend a=fake-worker", "twice"},
           {"--set layres=2", "layers"},
           {"--case fc/layers=1", "--case fc/layers=1"},
           {"--case resnet50/batch=1 --set batch=2", "change the id"},
           {"--resume --overwrite", "excludes --"}}) {
    SCOPED_TRACE(options);
    const Outcome outcome = run(options);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    ASSERT_FALSE(exists("out.csv"));
  }
}

TEST_F(RunCommand, RefusesABackendWithoutADevice) {
  for (const auto& [variable, cause] :
       {std::pair("FAKE_SIMULATED=1", "it can be checked, but not timed"),
        std::pair("FAKE_UNAVAILABLE='no driver'", "cannot run here: no driver")}) {
    const Outcome outcome = run("", variable);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_FALSE(exists("out.csv"));
  }
}

TEST_F(RunCommand, SucceedsWithUnsupportedAndOutOfMemoryRowsIfOneIsOk) {
  EXPECT_EQ(run("", "FAKE_FAULT_1=unsupported FAKE_FAULT_2=out_of_memory").status, 0);
  EXPECT_THAT(statuses(), ElementsAre("unsupported", "out_of_memory", "ok"));
  EXPECT_EQ(run("--overwrite", "FAKE_FAULT=unsupported").status, 1);
}

TEST_F(RunCommand, RerunsACaseByItsId) {
  ASSERT_EQ(run("--set rounds=1 --set seed=7 --set optimizer=adam").status, 0);
  const std::string id = rows().at(1).id;
  ASSERT_EQ(run("--overwrite --case " + id).status, 0);
  ASSERT_THAT(rows(), SizeIs(1));
  EXPECT_EQ(rows()[0].id, id);
}

TEST_F(RunCommand, GivesEachThreadCountItsRow) {
  if (this_machine().cores.size() < 2) GTEST_SKIP() << "one core";
  ASSERT_EQ(run("--set batch=1 --set rounds=1 --threads 1,2").status, 0);
  EXPECT_THAT(logged("load", "cpus"), ElementsAre(1, 2));
  EXPECT_EQ(rows().at(1).threads, 2);
}

TEST_F(RunCommand, ShardsTogetherGiveTheSweep) {
  ASSERT_EQ(scratch
                .run("for i in 0 1; do dnnsweep run sweep.yaml --shard $i/2 -o $i.csv || exit; done; "
                     "dnnsweep merge 0.csv 1.csv -o out.csv")
                .status,
            0);
  EXPECT_EQ(rows("0.csv").size() + rows("1.csv").size(), 3);
  EXPECT_THAT(statuses(), ElementsAre("ok", "ok", "ok"));
  const Row row = rows("1.csv").at(0);
  EXPECT_EQ(std::tie(row.shard, row.sweep_cases), std::tuple("1/2", 3));
}

TEST_F(PlanCommand, CountsCasesAndThoseThatWillNotFitAndRunsNothing) {
  const std::string plan =
      "FAKE_LOG=log FAKE_GPU=1 FAKE_MEMORY_BYTES=1e6 dnnsweep plan sweep.yaml --set batch=[2,1000000]";
  const Outcome outcome = scratch.run(plan);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out,
              HasSubstr("sweep: 2 cases\n  fake: 1 will not fit in 1.00 MB of memory; roughly "));
  ASSERT_EQ(scratch.run(plan + " -o plan.csv && " + plan + " -o plan.csv").status, 0);
  const CsvTable table = CsvTable::read(scratch.path() / "plan.csv", {"case", "memory_bytes"});
  ASSERT_EQ(table.size(), 2);
  EXPECT_EQ(table.integer(0, table.find("params")), 26);
  EXPECT_EQ(table.integer(0, table.find("step_flops")), 192);
  EXPECT_EQ(table.text(1, table.find("fits")), "no");
  EXPECT_THAT(requests("load"), IsEmpty());
}

TEST_F(PlanCommand, NeedsNoBackend) {
  const Outcome outcome = scratch.run("FAKE_UNAVAILABLE='no card' dnnsweep plan sweep.yaml");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("no card"));
  EXPECT_THAT(outcome.out, HasSubstr("3 cases"));
}

TEST_F(InfoCommand, GivesEachBackendsDeviceOrWhyItCannotRun) {
  // A copy of the program has no backend beside it.
  const Outcome all = scratch.run(
      "cp $(command -v dnnsweep) . && ln -s $(command -v fake-worker) dnnsweep-backend-mine && PATH=$PWD "
      "./dnnsweep info");
  EXPECT_EQ(all.status, 0);
  EXPECT_THAT(all.out, ContainsRegex("mine +Fake CPU; fake; fake 1.0"));
  EXPECT_THAT(all.out, ContainsRegex("cudnn +cannot run: [^\n]*not installed"));
  EXPECT_THAT(all.out, HasSubstr("paradnn-fc"));
  const Outcome one = scratch.run("FAKE_UNAVAILABLE='no driver' dnnsweep info --backend gpu=fake-worker");
  EXPECT_EQ(one.status, 1);
  EXPECT_THAT(one.out, ContainsRegex("gpu +cannot run: no driver"));
}

TEST_F(CheckCommand, FailsEveryCaseOfABackendThatComputesNothing) {
  const Outcome outcome = scratch.run("dnnsweep check --backend fake=fake-worker");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, HasSubstr(fmt::format("0 passed, {} failed, {} skipped", golden_cases().size(),
                                                 golden_cases_with_ranks().size())));
  EXPECT_THAT(
      scratch.run("dnnsweep check --backend fake=fake-worker --model ResNet-50 --precision fp16,bfloat16")
          .out,
      HasSubstr("0 passed, 4 failed"));
}

TEST_F(CheckCommand, PassesTheRightValuesAlsoOfASimulatedDevice) {
  const std::string check =
      " FAKE_SIMULATED=1 FAKE_LOSS=0.614272 FAKE_GRAD_NORM=0.7433 FAKE_LOSS_AFTER=0.2443 dnnsweep check "
      "--backend "
      "fake=fake-worker --case fc/layers=1/nodes=4/input=3/output=2/batch=2/train/sgd/learning_rate=0.5";
  EXPECT_EQ(scratch.run(check).status, 0);
  EXPECT_EQ(scratch.run("FAKE_FAULT=crash" + check).status, 1);
  const Outcome skipped = scratch.run("FAKE_FAULT=unsupported" + check);
  EXPECT_EQ(skipped.status, 1);
  EXPECT_THAT(skipped.out, HasSubstr("0 passed, 0 failed, 1 skipped"));
  EXPECT_EQ(scratch.run(check + "/seed=1").status, 2);
  EXPECT_EQ(scratch.run(check + " --precision fp8").status, 2);
}

}  // namespace
}  // namespace dnnsweep::testing
