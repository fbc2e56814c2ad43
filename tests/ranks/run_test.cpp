// Runs of several ranks on MPI: their rows, their failures, and a real link.
#include "suite/workers/machine.hpp"
#include "tests/ranks/watched_run.hpp"
#include "tests/support/cpu_quota.hpp"
#include "tests/support/fake_sweep.hpp"
#include "tests/support/mpi.hpp"
#include "tests/support/onednn.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::AllOf;

TEST(RankCores, AreDisjointAndStayInOneNumaNode) {
  Machine machine;
  for (int cpu = 0; cpu < 8; ++cpu) machine.numa_node[cpu] = cpu / 4;
  const std::vector<int> all{0, 1, 2, 3, 4, 5, 6, 7};
  using Shares = std::vector<std::vector<int>>;
  EXPECT_EQ(split_among_ranks(all, 2, 3, machine), (Shares{{0, 1, 2}, {4, 5, 6}}));
  EXPECT_EQ(split_among_ranks(all, 4, 2, machine), (Shares{{0, 1}, {4, 5}, {2, 3}, {6, 7}}));
  EXPECT_EQ(split_among_ranks(all, 1, 6, machine), (Shares{{0, 1, 2, 3, 4, 5}}));
  // A launcher may have bound each rank to its own cores already.
  EXPECT_EQ(split_among_ranks({4, 5, 6}, 2, 2, machine), (Shares{{4, 5}, {4, 5}}));
}

class RankRun : public FakeSweep {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_ONEDNN();
    SKIP_WITHOUT_MPI();
    if (this_machine().cores.size() < 2) GTEST_SKIP() << "two ranks need two cores";
    scratch.write("sweep.yaml",
                  "backends: [onednn]\nmeasure: {rounds: 1, repeats: 2, warmup: 0, sample_time: 1ms}\n"
                  "sweeps: [{model: fc, layers: 2, nodes: 300, input: 8, output: 4, batch_per_rank: [1, 2], "
                  "ranks: 2}]");
  }

  /// Makes ./worker, which logs its process id and runs `commands` in the first start of this rank.
  std::string faulty(int rank, const std::string& commands) const {
    scratch.write("worker", fmt::format(R"sh(#!/bin/sh
      echo $$ >>pids
      if [ "$PMI_RANK" = {} ] && mkdir once 2>/dev/null; then {}; fi
      exec dnnsweep-backend-onednn)sh",
                                        rank, commands));
    scratch.run("chmod +x worker");
    return "--backend faulty=./worker ";
  }

  /// The logged processes that still run, after at most ten seconds.
  std::string survivors() const {
    return scratch
        .run(R"sh(running() { for id in $(<pids); do grep -sL zombie /proc/$id/status; done; }
      for _ in {1..100}; do [[ -z $(running) ]] && break; sleep 0.1; done; running)sh")
        .out;
  }
};

TEST_F(RankRun, AllRanksAreToldTheChoicesOfRankZero) {
  // Rank 0 answers for both ranks, whose choices differ until they are given some.
  scratch.write("worker", R"py(#!/usr/bin/env python3
import json, os, socket
setup = json.loads(os.environ.get("DNNSWEEP_RANK", '{"rank": 0, "descriptor": 3}'))
def answer(request, rank):
    if request["request"] == "describe":
        return {"protocol": 1, "cpu": False, "features": "ranks train fp32 rmsprop dense softmax_loss".split(),
                "setup": setup | {"rank": rank}}
    if request["request"] == "load" and not request["choices"]:
        return {"choices": str(rank), "new_choices": {"problem": 7 + rank}}
    return {"status": "unsupported"} if request["request"] == "join" else {}
if setup["rank"] == 0:
    with socket.socket(fileno=setup["descriptor"]).makefile("rw") as suite, open("log", "a", 1) as log:
        for line in suite:
            log.write(line)
            replies = [{"status": "ok"} | answer(json.loads(line), rank) for rank in (0, 1)]
            print(json.dumps(replies[0] | {"status": "ok", "replies": replies}), file=suite, flush=True)
)py");
  scratch.run("chmod +x worker");
  const Outcome outcome = run("--backend a=./worker");
  const Choices chosen{{"problem", 7}};
  EXPECT_THAT(logged<Choices>("load", "known_choices"), ElementsAre(IsEmpty(), chosen, chosen, chosen))
      << outcome.err;
  EXPECT_THAT(logged<std::string>("load", "choices"), ElementsAre("", "0", "", "0"));
}

TEST_F(RankRun, FillsTheColumnsAndResumes) {
  ASSERT_EQ(run("--set 'ranks=[1, 2]' --set batch_per_rank=2 --set feed=serial").status, 0);
  const std::vector<Row> found = rows();
  ASSERT_THAT(found, SizeIs(2));
  const Row &one = found[0], &two = found[1];
  EXPECT_FALSE(one.hosts || one.compute_ms || one.allreduce_ms);
  EXPECT_EQ(two.spec[Key::batch], 4);
  EXPECT_EQ(two.threads, std::max<std::int64_t>(1, one.threads.value() / 2));
  EXPECT_EQ(two.hosts, 1);
  EXPECT_THAT(two.collectives, HasSubstr("MPI"));
  EXPECT_NEAR(two.exposed_comm_ms.value(), *two.step_ms - two.compute_ms.value(), 1e-6 * *two.step_ms);
  EXPECT_NEAR(two.bus_gb_per_s.value() * two.allreduce_ms.value() * 1e6, 4.0 * two.params.value(), 1);
  EXPECT_EQ(two.feed_bytes, 4 * 4 * (8 + 1));
  EXPECT_TRUE(two.feed_ms > 0 && two.exposed_feed_ms);

  const std::string before = scratch.read("out.csv");
  EXPECT_EQ(run("--set 'ranks=[1, 2]' --set batch_per_rank=2 --set feed=serial --resume --budget 1m").status,
            0);
  EXPECT_EQ(scratch.read("out.csv"), before);
}

TEST_F(RankRun, ProfilesTheReductions) {
  const Outcome done = scratch.run("dnnsweep profile sweep.yaml --set batch=2");
  EXPECT_EQ(done.status, 0) << done.err;
  EXPECT_THAT(done.out, AllOf(HasSubstr("mpi:allreduce"), HasSubstr("mpi:wait")));
}

TEST_F(RankRun, NeverTimesRanksThatShareCores) {
  const std::string one_core = fmt::format("--set cores={} ", this_machine().cores[0]);
  const std::string mpiexec = shell_word(read_symlink(build_dir() / "lib/dnnsweep/mpiexec"));
  for (const std::string& launcher : {std::string(), "--launcher " + shell_word(mpiexec + " -n {ranks}")}) {
    EXPECT_EQ(run(one_core + "--overwrite " + launcher).status, 1);
    EXPECT_THAT(statuses(), ElementsAre("unsupported", "unsupported"));
    EXPECT_THAT(rows()[0].message, HasSubstr("use fewer"));
  }
}

TEST_F(RankRun, NeverTimesRanksBeyondTheCpuQuota) {
  SKIP_WITHOUT_MOUNT_NAMESPACES();
  const std::string mpiexec = shell_word(read_symlink(build_dir() / "lib/dnnsweep/mpiexec"));
  const std::string options = "--overwrite --threads 1 --set batch_per_rank=1 --set 'ranks=[1, 2]' ";
  for (const std::string& launcher : {std::string(), "--launcher " + shell_word(mpiexec + " -n {ranks}")}) {
    run(options + launcher, under_cpu_quota(1.5));
    ASSERT_THAT(statuses(), ElementsAre("ok", "unsupported")) << launcher;
    EXPECT_THAT(rows()[1].message,
                HasSubstr("2 ranks of 1 thread would be throttled by the cgroup's CPU quota of 1.5"));
  }
  run(options, under_cpu_quota(2));
  EXPECT_THAT(statuses(), ElementsAre("ok", "ok"));
  EXPECT_EQ(scratch.run(under_cpu_quota(1) + " dnnsweep check --backend onednn --ranks 2 --model fc").status,
            0);
}

TEST_F(RankRun, StaysOnThisHostInAJobOfSeveral) {
  scratch.write("bin/srun", "#!/bin/sh\nexit 1\n");
  scratch.run("chmod +x bin/srun");
  run("--set batch_per_rank=1",
      "PATH=$PWD/bin:$PATH SLURM_JOBID=1 SLURM_JOB_ID=1 SLURM_NODELIST=localhost,127.0.0.2 SLURM_NNODES=2 "
      "SLURM_TASKS_PER_NODE='1(x2)' HYDRA_BOOTSTRAP=slurm");
  ASSERT_THAT(statuses(), ElementsAre("ok")) << rows().at(0).message;
}

TEST_F(RankRun, GivesTheWorkersOnlyTheUsersPreloads) {
  run(faulty(1, "echo \"${LD_PRELOAD-none}\" >>seen") + "--set batch_per_rank=1", "env -u LD_PRELOAD");
  scratch.run("rmdir once");
  run(faulty(1, "echo \"${LD_PRELOAD-none}\" >>seen") + "--set batch_per_rank=1 --overwrite",
      "ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=libm.so.6");
  EXPECT_EQ(scratch.read("seen"), "none\nlibm.so.6\n");
}

TEST_F(RankRun, LeavesNoSharedMemoryWhenARankHangsBeforeItJoins) {
  SKIP_WITHOUT_PROCESS_TOOLS();
  const Traces traces = watch_run(scratch, command(faulty(1, "kill -STOP $$") + "--set timeout=3s"));
  EXPECT_THAT(statuses(), ElementsAre("timeout", "ok"));
  EXPECT_THAT(traces.files_left, IsEmpty());
}

TEST_F(RankRun, ExplainsABadLauncherAndAMissingMpi) {
  run("--launcher no-such-launcher");
  EXPECT_THAT(rows()[0].message, HasSubstr("no-such-launcher"));
  run("--overwrite --launcher env");
  EXPECT_THAT(rows()[0].message, HasSubstr("the launcher sets no rank"));
  scratch.run(fmt::format("mkdir bin && cp {} bin", shell_word(build_dir() / "bin/dnnsweep-backend-onednn")));
  run("--overwrite --backend copy=bin/dnnsweep-backend-onednn");
  EXPECT_THAT(statuses(), ElementsAre("unsupported", "unsupported"));
  EXPECT_THAT(rows()[0].message, HasSubstr("need MPI"));
}

TEST_F(RankRun, TakesAStatusOnlyFromTheLineOfARank) {
  for (const auto& [line, status] : {std::pair("rank 1: unsupported: no card", "unsupported"),
                                     std::pair("mpiexec: unsupported: --bind", "crashed")}) {
    scratch.write("launch", fmt::format("echo '{}' >&2; exit 1\n", line));
    run("--overwrite --launcher 'sh launch'");
    EXPECT_THAT(statuses(), ElementsAre(status, status));
  }
}

TEST_F(RankRun, ARankThatDiesCostsOneRow) {
  EXPECT_EQ(run(faulty(1, "(sleep 2; kill -KILL $$) &  :") + "--set warmup=3s").status, 1);
  EXPECT_THAT(statuses(), ElementsAre("crashed", "ok"));
  EXPECT_EQ(survivors(), "");
}

TEST_F(RankRun, ARankThatHangsCostsOneRow) {
  EXPECT_EQ(run(faulty(0, "kill -STOP $$") + "--set timeout=5s").status, 1);
  EXPECT_THAT(statuses(), ElementsAre("timeout", "ok"));
  EXPECT_EQ(survivors(), "");
}

TEST_F(RankRun, ARankThatDoesNotFitWithinUlimitCostsOneRow) {
  EXPECT_EQ(run(faulty(1, "ulimit -d 400000") + "--set nodes=6000").status, 0);
  EXPECT_THAT(statuses(), ElementsAre("out_of_memory", "ok"));
  EXPECT_THAT(rows()[0].message, HasSubstr("rank 1"));
  EXPECT_EQ(survivors(), "");
}

TEST_F(RankRun, NoRankOutlivesAKilledRun) {
  SKIP_WITHOUT_PROCESS_TOOLS();
  const Traces traces = watch_run(
      scratch, fmt::format("{} & until [[ $(wc -l <pids) == 3 ]]; do sleep 0.1; done; sleep 2; kill -KILL $!",
                           command(faulty(1, ":") + "--set warmup=1m")));
  EXPECT_THAT(traces.files_left, IsEmpty());
  EXPECT_THAT(scratch.read("pids"), Not(IsEmpty()));
  EXPECT_EQ(survivors(), "");
}

TEST_F(RankRun, ReducesAtTheRateOfAShapedLink) {
  const Outcome done =
      scratch.run(fmt::format("{} sh -c {}", shell_word(source_dir() / "scripts/experiments/shaped-link.sh"),
                              shell_word("dnnsweep run sweep.yaml -o out.csv -q --set batch=2 --set "
                                         "nodes=1000 --set repeats=5 --launcher \"$LAUNCHER\"")));
  if (done.status == 77) GTEST_SKIP() << done.err;
  ASSERT_EQ(done.status, 0) << done.err;
  const Row row = rows().at(0);
  EXPECT_NEAR(row.bus_gb_per_s.value() * 8000, 200, 0.15 * 200);

  // A rank sends all gradients once in each pass: 4 of the fingerprint, at least 1 of the warm-up, 5 samples
  // of the step, and 6 of the reductions alone. Headers and acknowledgements add a few percent.
  const double passes = std::stod(done.out.substr(done.out.rfind(' '))) / (4.0 * row.params.value());
  EXPECT_THAT(passes, AllOf(::testing::Gt(16), ::testing::Lt(19))) << done.out;
}

}  // namespace
}  // namespace dnnsweep::testing
