// No row is lost to failing workers, signals or full disks, and a sweep resumes afterwards.
#include <sys/wait.h>

#include <csignal>
#include <random>
#include <thread>

#include "suite/workers/process.hpp"
#include "tests/support/fake_sweep.hpp"

namespace dnnsweep::testing {
namespace {

/// An orphan that has been killed may stay a zombie, where nothing reaps it.
bool ends_soon(int pid) {
  for (int tries = 0; tries < 1000; ++tries) {
    std::ifstream file(fmt::format("/proc/{}/stat", pid));
    std::string line;
    if (!std::getline(file, line) || line.find(") Z ") != std::string::npos) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

class Recovery : public FakeSweep {
 protected:
  /// Starts a sweep that hangs in its third case, and then runs `script`, in which $! is the sweep.
  Outcome while_hanging(const std::string& script, const std::string& options = "") const {
    return scratch.run(
        fmt::format("set -m; {} &\nuntil grep -qs '\"batch\":3.*\"run\"' log; do kill -0 $! || exit; sleep "
                    "0.01; done\n{}",
                    command("--set rounds=1 " + options, "FAKE_FAULT_3=hang FAKE_CHILD=children"), script));
  }

  void expect_no_process_left() const {
    std::vector<int> pids = logged("describe", "pid");
    std::ifstream children(scratch.path() / "children");
    for (int pid = 0; children >> pid;) pids.push_back(pid);
    ASSERT_THAT(pids, Not(IsEmpty()));
    for (const int pid : pids) EXPECT_TRUE(ends_soon(pid)) << pid;
  }

  /// Kills and resumes a sweep until it is complete, and repeats that until there have been `kills` kills.
  void kill_at_random_moments(int kills) const {
    const std::string options = "--set 'batch={from: 1, to: 16, step: 1}' --resume --set rounds=";
    std::mt19937 random(7);
    for (int sweep = 0; kills > 0; ++sweep) {
      std::filesystem::remove(scratch.path() / "out.csv");
      const std::string line = command(options + (sweep % 2 == 0 ? "1" : "2"), "FAKE_LOAD_MS=4");
      std::string complete_lines;
      for (double longest_s = 0.08;; longest_s *= 1.25, --kills) {
        const double moment = std::uniform_real_distribution<>(0, longest_s)(random);
        const int status =
            scratch.run(fmt::format("{} & sleep {:.4f}; kill -KILL $!; wait $!", line, moment)).status;
        const std::string now = exists("out.csv") ? scratch.read("out.csv") : "";
        ASSERT_THAT(now, ::testing::StartsWith(complete_lines));
        complete_lines = now.substr(0, now.rfind('\n') + 1);
        if (status == 0) break;
        ASSERT_EQ(status, 128 + SIGKILL);
      }
      const std::vector<Row> all = rows();
      ASSERT_THAT(all, SizeIs(16));
      for (int i = 0; i < 16; ++i) EXPECT_EQ(all[i].spec[Key::batch], i + 1);
    }
    expect_no_process_left();
  }
};

TEST_F(Recovery, AFailingWorkerIsARowAndTheSweepContinues) {
  struct Fault {
    const char *name, *at, *status, *message;
  };
  for (const auto& [name, at, status, message] :
       {Fault{"crash", "run", "crashed", "it printed: the fake worker's stderr tail"},
        Fault{"exit", "load", "crashed", "exited with status 3"},
        Fault{"kill", "loss", "crashed", "signal 9"},
        Fault{"hang", "run", "timeout", "no answer to 'run' within the timeout of 2 s"},
        Fault{"garbage", "run", "failed", "makes no sense"},
        Fault{"empty", "loss", "failed", "makes no sense"},
        Fault{"failed", "load", "failed", "as the test asked"}}) {
    SCOPED_TRACE(name);
    const Outcome outcome =
        run("--overwrite --set timeout=2s",
            fmt::format("FAKE_FAULT_2={} FAKE_FAULT_AT={} FAKE_CHILD=children", name, at));
    EXPECT_EQ(outcome.status, 1);
    ASSERT_THAT(statuses(), ElementsAre("ok", status, "ok"));
    EXPECT_THAT(rows()[1].message, HasSubstr(message));
    EXPECT_FALSE(rows()[1].step_ms);
  }
  expect_no_process_left();
}

TEST_F(Recovery, AWorkerThatCannotStartFailsEveryCase) {
  EXPECT_EQ(run("", "FAKE_FAULT=exit FAKE_FAULT_AT=describe").status, 1);
  EXPECT_THAT(statuses(), ElementsAre("crashed", "crashed", "crashed"));
  EXPECT_EQ(run("--overwrite", "FAKE_PROTOCOL=99").status, 1);
  EXPECT_THAT(rows().at(0).message, HasSubstr("speaks protocol 99"));
  EXPECT_EQ(run("--retry-failed", "FAKE_GPU=1").status, 0);
  EXPECT_THAT(statuses(), ElementsAre("ok", "ok", "ok"));
}

TEST_F(Recovery, AWorkersOutputDisturbsNothing) {
  const Outcome outcome = run("--set batch=1 --set rounds=1", "FAKE_FAULT=chatter");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out + outcome.err, Not(HasSubstr("xxxx")));
}

TEST(WorkerExit, IsOutOfMemoryOnlyIfTheKernelKilledIt) {
  EXPECT_EQ(explain_end(W_EXITCODE(0, SIGKILL), true, "").status, Status::out_of_memory);
  EXPECT_EQ(explain_end(W_EXITCODE(128 + SIGKILL, 0), true, "").status, Status::out_of_memory);
  EXPECT_EQ(explain_end(W_EXITCODE(0, SIGKILL), false, "").status, Status::crashed);
  EXPECT_EQ(explain_end(W_EXITCODE(0, SIGSEGV), true, "").status, Status::crashed);
}

TEST_F(Recovery, ASignalKeepsTheRowsAndEndsTheWorkers) {
  for (const int signal : {SIGINT, SIGTERM, SIGKILL}) {
    SCOPED_TRACE(signal);
    scratch.run("rm -f log out.csv");
    const Outcome outcome = while_hanging(fmt::format("kill -{} $!; wait $!", signal));
    EXPECT_EQ(outcome.status, 128 + signal);
    EXPECT_EQ(outcome.err.find("-o out.csv --resume") != std::string::npos, signal != SIGKILL);
    EXPECT_THAT(statuses(), ElementsAre("ok", "ok"));
    expect_no_process_left();
  }
}

TEST_F(Recovery, KillsAtRandomMomentsLoseNothing) { kill_at_random_moments(20); }
TEST_F(Recovery, SlowManyKillsLoseNothing) { kill_at_random_moments(300); }

TEST_F(Recovery, TwoRunsCannotWriteOneFile) {
  const Outcome outcome = while_hanging(fmt::format(
      "{}; echo $?; {}; echo $?; kill $!; wait", command("--set rounds=1 --resume"), command("--overwrite")));
  EXPECT_EQ(outcome.out, "2\n2\n");
  EXPECT_THAT(outcome.err, HasSubstr("another dnnsweep is writing"));
  EXPECT_THAT(statuses(), ElementsAre("ok", "ok"));
}

TEST_F(Recovery, AFileThatIsChangedDuringARunLosesNothing) {
  // The wrapper runs $EDIT once, when a worker starts after the first row.
  const auto worker = scratch.write("editor.sh", R"(#!/bin/sh
if grep -qs ,ok, out.csv && mkdir edited 2>/dev/null; then eval "$EDIT"; fi
exec fake-worker
)");
  permissions(worker, std::filesystem::perms::owner_all);
  const auto run_with = [&](const std::string& edit) {
    scratch.run("rm -rf out.csv edited");
    return run("--backend fake=./editor.sh --set rounds=1 --tag a=old", "EDIT=" + shell_word(edit));
  };
  const Outcome edited = run_with("sed -i s/a=old/a=new/ out.csv");
  EXPECT_EQ(edited.status, 0);
  EXPECT_THAT(edited.err, HasSubstr("warning: out.csv was changed during the run"));
  ASSERT_THAT(statuses(), ElementsAre("ok", "ok", "ok"));
  EXPECT_EQ(rows()[0].tags + rows()[2].tags, "a=newa=old");

  EXPECT_THAT(run_with("rm out.csv").err, HasSubstr("warning: out.csv was removed during the run"));
  EXPECT_THAT(statuses(), ElementsAre("ok", "ok", "ok"));

  const Outcome displaced = run_with("echo notes >out.csv");
  EXPECT_EQ(displaced.status, 1);
  EXPECT_THAT(displaced.err, HasSubstr("out.csv.rescued"));
  EXPECT_THAT(rows("out.csv.rescued"), SizeIs(3));
  EXPECT_EQ(scratch.read("out.csv"), "notes\n");
}

TEST_F(Recovery, AFileThatIsRemovedAfterTheLastRowComesBack) {
  // The table is the last output, and cannot be written while this pipe is full.
  const Outcome outcome = scratch.run(
      "mkfifo table; exec 3<>table; dd if=/dev/zero of=table bs=4096 oflag=nonblock 2>/dev/null; " +
      command("--set rounds=1 >table & until [[ $(grep -sc ,ok, out.csv) == 3 ]]; do kill -0 $! || exit; "
              "sleep 0.01; "
              "done; rm out.csv; head -c 4096 <&3 >/dev/null; wait $!"));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("out.csv was removed during the run"));
  EXPECT_THAT(statuses(), ElementsAre("ok", "ok", "ok"));
}

TEST_F(Recovery, AnInterruptedRetryKeepsTheFailuresThatItHasNotReplaced) {
  ASSERT_EQ(run("--set rounds=1", "FAKE_FAULT_1=failed FAKE_FAULT_3=crash").status, 1);
  clear_log();
  while_hanging("kill -KILL $!; wait $!", "--retry-failed");
  EXPECT_THAT(statuses(), ElementsAre("ok", "ok", "crashed"));
  EXPECT_EQ(run("--set rounds=1 --retry-failed", "FAKE_FAULT_3=failed").status, 1);
  EXPECT_THAT(statuses(), ElementsAre("ok", "ok", "failed"));
}

TEST_F(Recovery, AFullDiskIsAnErrorAndKeepsCompleteRows) {
  const std::string sweep = "dnnsweep run sweep.yaml --set batch=[1,2,3,4,5,6,7,8] --set rounds=1 ";
  const Outcome outcome = scratch.run("set -o pipefail; (ulimit -f 2; " + sweep + "-o out.csv) 2>&1 | cat");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, HasSubstr("out.csv: cannot write"));
  EXPECT_THAT(rows().size(), ::testing::AllOf(::testing::Gt(0), ::testing::Lt(8)));
  EXPECT_EQ(scratch.run(sweep + "-o out.csv --resume").status, 0);
  EXPECT_THAT(rows(), SizeIs(8));
  EXPECT_EQ(scratch.run(sweep + "-o /dev/full").status, 1);
  EXPECT_EQ(scratch.run(sweep + "-o - >/dev/full").status, 1);
}

TEST_F(Recovery, TheLogMayBeClosed) {
  EXPECT_EQ(run("2>&-").status, 0);
  EXPECT_THAT(statuses(), ElementsAre("ok", "ok", "ok"));
  EXPECT_EQ(scratch.run("set -o pipefail; " + command("--overwrite 2>&1 >table | true")).status, 0);
}

using Resume = FakeSweep;

TEST_F(Resume, MeasuresExactlyTheMissingCases) {
  ASSERT_EQ(run("--set batch=2").status, 0);
  const std::string before = scratch.read("out.csv");
  clear_log();
  EXPECT_EQ(run("--resume --set timeout=1h").status, 0);
  EXPECT_THAT(logged("load", "batch"), ElementsAre(1, 3, 1, 3, 1, 3));
  EXPECT_THAT(scratch.read("out.csv"), ::testing::StartsWith(before));
  clear_log();
  EXPECT_EQ(run("--resume").status, 0);
  EXPECT_THAT(requests("load"), IsEmpty());
}

TEST_F(Resume, RemeasuresALastRowTruncatedAnywhere) {
  ASSERT_EQ(run("--set rounds=1").status, 0);
  const std::string complete = scratch.read("out.csv");
  for (const int cut : {3, 4, 20, 150, 300}) {
    SCOPED_TRACE(cut);
    scratch.write("out.csv", complete.substr(0, complete.size() - cut));
    clear_log();
    EXPECT_EQ(run("--set rounds=1 --resume").status, 0);
    EXPECT_THAT(logged("load", "batch"), ElementsAre(3));
    EXPECT_THAT(statuses(), ElementsAre("ok", "ok", "ok"));
  }
}

TEST_F(Resume, RetriesFailuresOnlyOnRequestAndNeverUnsupportedRows) {
  EXPECT_EQ(run("", "FAKE_FAULT_1=crash FAKE_FAULT_2=unsupported").status, 1);
  clear_log();
  EXPECT_EQ(run("--resume").status, 1);
  EXPECT_THAT(requests("load"), IsEmpty());
  EXPECT_EQ(run("--retry-failed").status, 0);
  EXPECT_THAT(statuses(), ElementsAre("ok", "unsupported", "ok"));
}

TEST_F(Resume, RetryingOnlyRemovesAFailureThatHasItsReplacementAlready) {
  ASSERT_EQ(run("--set rounds=1; mv out.csv good.csv").status, 0);
  ASSERT_EQ(run("--set rounds=1 --set batch=1; cat good.csv >>out.csv", "FAKE_FAULT=failed").status, 0);
  clear_log();
  EXPECT_EQ(run("--set rounds=1 --retry-failed").status, 0);
  EXPECT_THAT(requests("load"), IsEmpty());
  EXPECT_THAT(statuses(), ElementsAre("ok", "ok", "ok"));
}

TEST_F(Resume, RefusesAnotherMethodDeviceOrLibrary) {
  ASSERT_EQ(run("--set batch=1").status, 0);
  const std::string before = scratch.read("out.csv");
  for (const auto& [options, variables, cause] :
       {std::tuple("--set rounds=2", "", "rounds"), std::tuple("--set sample_time=1s", "", "sample_time"),
        std::tuple("", "FAKE_DEVICE=Other", "another device"),
        std::tuple("", "FAKE_LIBRARY=newer", "another library"),
        std::tuple("--threads 1 --retry-failed", "FAKE_LIBRARY='fake 1.1'", "name a new file with -o"),
        std::tuple("", "FAKE_ISA=other", "instruction set")}) {
    const Outcome outcome = run(std::string("--resume ") + options, variables);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_EQ(scratch.read("out.csv"), before);
  }
}

TEST_F(Resume, RefusesOtherSoftwareButNotAnotherMachineOfTheKind) {
  ASSERT_EQ(run("--set batch=1").status, 0);
  const Row measured = rows().at(0);
  for (const auto& [column, earlier, status] :
       {std::tuple(&Row::driver, "older", 2), std::tuple(&Row::environment, "LD_PRELOAD=libomp.so", 2),
        std::tuple(&Row::environment, "TORCHINDUCTOR_CACHE_DIR=/job/1", 0),
        std::tuple(&Row::host, "other", 0), std::tuple(&Row::device_id, "cpu 99", 0),
        std::tuple(&Row::os_kernel, "older", 0), std::tuple(&Row::suite_version, "0.9", 0)}) {
    std::vector rows{measured};
    rows[0].*column = earlier;
    scratch.write("out.csv", format_results(rows));
    EXPECT_EQ(run("--resume").status, status) << earlier;
  }
}

TEST_F(Resume, AnotherLibraryMayReplaceFailures) {
  ASSERT_EQ(run("", "FAKE_FAULT=failed").status, 1);
  EXPECT_EQ(run("--resume", "FAKE_LIBRARY=newer").status, 2);
  EXPECT_EQ(run("--retry-failed", "FAKE_LIBRARY=newer").status, 0);
}

TEST_F(Resume, CompletesWhatABudgetLeft) {
  const std::string options = "--set 'batch={from: 1, to: 40, step: 1}' --set rounds=1 ";
  const Outcome outcome = run(options + "--budget 1s", "FAKE_LOAD_MS=50");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("did not fit the budget"));
  EXPECT_LE(rows().size(), 20);
  EXPECT_EQ(run(options + "--resume").status, 0);
  EXPECT_THAT(rows(), SizeIs(40));
}

TEST_F(Resume, ABudgetDoesNotChargeAFrameworksStartToItsCases) {
  const auto worker = scratch.write("slow.sh", "#!/bin/sh\nsleep 2\nFAKE_REUSABLE=1 exec fake-worker\n");
  permissions(worker, std::filesystem::perms::owner_all);
  // The second case is estimated at over ten seconds. If the start-up of two seconds counted towards the
  // first case, that estimate would be scaled by ten.
  const Outcome outcome =
      run("--backend fake=./slow.sh --set rounds=1 --set nodes=1024 --set layers=4 --set 'batch=[1, 8192]' "
          "--budget 60s");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(logged("gradient_norm", "batch"), ElementsAre(1, 8192));
}

TEST_F(Resume, SlowABudgetEndsACaseThatOverrunsItAndLeavesNoRow) {
  EXPECT_EQ(run("--set batch=1 --budget 1s", "FAKE_FAULT=hang").status, 1);
  EXPECT_THAT(requests("load"), SizeIs(1));
  EXPECT_THAT(rows(), IsEmpty());
}

}  // namespace
}  // namespace dnnsweep::testing
