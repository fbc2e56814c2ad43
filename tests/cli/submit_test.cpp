#include <fmt/format.h>
#include <gmock/gmock.h>

#include "suite/results/columns.hpp"
#include "suite/workers/machine.hpp"
#include "tests/support/command.hpp"
#include "tests/support/mpi.hpp"
#include "tests/support/onednn.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::SizeIs;
namespace fs = std::filesystem;

constexpr const char* six_cases = R"(
backends: [fake=fake-worker]
measure: {rounds: 1, repeats: 2, warmup: 1ms, sample_time: 1ms}
sweeps: [{model: fc, layers: 1, nodes: 8, input: 8, output: 4, batch: [1, 2, 3, 4, 5, 6]}]
)";

/// Has characters that are special in a shell, in a #SBATCH line and in the pattern of a log's name.
const std::string awkward = R"x(it's "$(touch oops)" `touch oops` #1 %j *)x";

class Submit : public ::testing::Test {
 protected:
  Submit() { scratch.write("six.yaml", six_cases); }

  /// With an sbatch that records its arguments in calls.txt, and refuses a job whose name holds $REFUSE.
  Outcome run(const std::string& command) const {
    const fs::path sbatch = scratch.write("bin/sbatch", R"(#!/bin/sh
echo "$*" >>calls.txt
case $* in *--job-name=${REFUSE:-none}*) echo "sbatch: error: invalid partition" >&2; exit 1 ;; esac
echo "Welcome to cluster 7"
echo "$((100 + $(wc -l <calls.txt)));lab"
)");
    permissions(sbatch, fs::perms::owner_all);
    return scratch.run("PATH=$PWD/bin:$PATH; " + command);
  }

  void expect_refusal(const std::string& arguments, const std::string& cause) const {
    const Outcome refused = run("dnnsweep submit " + arguments);
    EXPECT_EQ(refused.status, 2) << arguments;
    EXPECT_THAT(refused.err, HasSubstr(cause)) << arguments;
  }

  bool exists(const std::string& name) const { return fs::exists(scratch.path() / name); }
  std::vector<Row> rows(const std::string& name) const { return read_results(scratch.path() / name); }

  Scratch scratch;
};

TEST_F(Submit, PassesOptionsToTheJobsThatNeedThem) {
  const Outcome submitted =
      run("dnnsweep submit six.yaml -o out.csv --shards 3 --partition big --account lab --gpus h100:1 --time "
          "2:00:00 "
          "--sbatch --constraint=fast --sbatch-merge --qos=quick");
  ASSERT_EQ(submitted.status, 0) << submitted.err;
  EXPECT_EQ(submitted.out, "101\n102\n");
  const std::string calls = scratch.read("calls.txt");
  const std::string array = calls.substr(0, calls.find('\n'));
  const std::string merge = calls.substr(calls.find('\n'));
  for (const char* option :
       {"--array=0-2", "--exclusive", "--gpus=h100:1", "--time=2:00:00", "--constraint=fast"}) {
    EXPECT_THAT(array, HasSubstr(option));
    EXPECT_THAT(scratch.read("out.csv.job/measure.sh"), HasSubstr(fmt::format("#SBATCH {}\n", option)));
    EXPECT_THAT(merge, Not(HasSubstr(option)));
  }
  EXPECT_THAT(array, AllOf(HasSubstr("--partition=big --account=lab"), Not(HasSubstr("--qos"))));
  EXPECT_THAT(merge, HasSubstr("--partition=big --account=lab --qos=quick --dependency=afterany:101 "));
}

TEST_F(Submit, AsksForTheCpusAndTheMemoryThatATaskNeeds) {
  const auto scripts = [&](const std::string& options, const std::string& variables = "") {
    const Outcome printed = run(variables + " dnnsweep submit six.yaml --dry-run " + options);
    EXPECT_EQ(printed.status, 0) << printed.err;
    return printed.out;
  };
  const auto all_memory = HasSubstr("#SBATCH --mem=0\n");
  EXPECT_THAT(scripts("--shared --threads 2,8"),
              AllOf(HasSubstr("#SBATCH --cpus-per-task=8\n"), Not(all_memory)));
  EXPECT_THAT(scripts("--shared --set threads=4"), HasSubstr("--cpus-per-task=4\n"));
  EXPECT_THAT(scripts("--shared --threads 8 --sbatch --cpus-per-gpu=8"), Not(HasSubstr("--cpus-per-task")));
  EXPECT_THAT(scripts("--sbatch --mem-bind=local"), all_memory);
  for (const char* option : {"--mem=4G", "--mem-per-cpu=1G", "--mem-per-gpu=1G", "--exclusive=user"}) {
    EXPECT_THAT(scripts(std::string("--sbatch ") + option), Not(all_memory)) << option;
  }
  EXPECT_THAT(scripts("", "SBATCH_MEM_PER_CPU=1G"), Not(all_memory));
}

TEST_F(Submit, TheMergeJobFollowsTheArrayToItsCluster) {
  ASSERT_EQ(run("dnnsweep submit six.yaml -o out.csv --sbatch --clusters=far,lab").status, 0);
  EXPECT_THAT(run("tail -n 1 calls.txt").out, HasSubstr("--dependency=afterany:101 --clusters=lab /"));
  EXPECT_THAT(scratch.read("out.csv.job/merge.sh"), HasSubstr("#SBATCH --clusters=far,lab\n"));
}

TEST_F(Submit, PassesOnALibraryAsItWasNamed) {
  SKIP_WITHOUT_ONEDNN();
  scratch.write("mine/libdnnl.so.3", "");
  const Outcome printed =
      run("dnnsweep submit six.yaml --dry-run --backend a=mine/libdnnl.so.3 --backend b=mine");
  EXPECT_THAT(printed.out, HasSubstr("--backend a=mine/libdnnl.so.3 --backend b=mine ")) << printed.err;
}

TEST_F(Submit, TasksKeepTheirShardCountAndTheirConfig) {
  const Outcome done =
      run("dnnsweep submit six.yaml -o out.csv --shards 3 --threads 1 && echo broken >six.yaml && "
          "SLURM_ARRAY_TASK_ID=2 SLURM_ARRAY_TASK_COUNT=1 sh out.csv.job/measure.sh");
  ASSERT_EQ(done.status, 0) << done.err;
  EXPECT_THAT(rows("out.csv.job/2.csv"),
              AllOf(SizeIs(2), Each(Field(&Row::shard, "2/3")), Each(Field(&Row::threads, 1))));

  const Outcome merged = run("sh out.csv.job/merge.sh");
  EXPECT_EQ(merged.status, 1) << "four cases are missing";
  EXPECT_THAT(rows("out.csv"), SizeIs(2));
}

TEST_F(Submit, TasksKeepTheFilesThatTheConfigNames) {
  scratch.write("model/config.json", R"({"model_type": "llama", "num_hidden_layers": 1, "hidden_size": 8,
      "num_attention_heads": 2, "intermediate_size": 12, "vocab_size": 9})");
  scratch.write("sweeps/llm.yaml", R"(
backends: [fake=fake-worker]
measure: {rounds: 1, repeats: 2, warmup: 1ms, sample_time: 1ms}
sweeps: [{from: ../model/config.json, length: 4, batch: 1, mode: prefill}]
)");
  for (const char* command :
       {"submit", "run --overwrite", "profile", "merge six.yaml --overwrite --config"}) {
    EXPECT_THAT(run(fmt::format("dnnsweep {} sweeps/llm.yaml -o model/config.json", command)).err,
                HasSubstr("is also an input"));
  }
  const Outcome done =
      run("dnnsweep submit sweeps/llm.yaml -o out.csv --threads 1 && rm -r model sweeps && "
          "SLURM_ARRAY_TASK_ID=0 sh out.csv.job/measure.sh && sh out.csv.job/merge.sh");
  ASSERT_EQ(done.status, 0) << done.err;
  EXPECT_EQ(rows("out.csv").at(0).spec[Key::feed_forward], 12);
}

TEST_F(Submit, MakesNoEmptyShardAndNamesItsOwnOutput) {
  const Outcome submitted =
      run("dnnsweep submit six.yaml --set 'batch=[1, 2]' && cat results/six-*.csv.job/measure.sh");
  EXPECT_EQ(submitted.status, 0) << submitted.err;
  EXPECT_THAT(submitted.out, AllOf(HasSubstr("--array=0-1\n"), HasSubstr("--set 'batch=[1, 2]'")));
}

TEST_F(Submit, DryRunOnlyPrints) {
  const Outcome printed = run("dnnsweep submit nightly --dry-run --shared");
  EXPECT_EQ(printed.status, 0) << printed.err;
  EXPECT_THAT(printed.out,
              AllOf(HasSubstr(" run nightly "), HasSubstr(" merge "), Not(HasSubstr("--exclusive"))));
  EXPECT_FALSE(exists("calls.txt") || exists("results"));
}

TEST_F(Submit, RefusesBadInputBeforeQueueing) {
  scratch.write("kept.csv", "precious");
  expect_refusal("six.yaml -o kept.csv", "kept.csv exists");
  expect_refusal("six.yaml -o nowhere/out.csv", "cannot write");
  expect_refusal(R"(six.yaml -o 'a\b.csv')", "backslash");
  expect_refusal("six.yaml -o -", "name a file");
  expect_refusal("six.yaml --resume", "-o");
  expect_refusal("six.yaml --shards 0", "--shards");
  expect_refusal("six.yaml --set nodez=3", "nodes");
  expect_refusal("six.yaml --backend nothing", "no backend 'nothing'");
  expect_refusal("six.yaml --tag plain", "KEY=VALUE");
  expect_refusal("six.yaml --sbatch other.sh", "--NAME=VALUE");
  expect_refusal("six.yaml --partition $'a\\ntouch oops'", "line break");
  expect_refusal("<(cat six.yaml)", "a file or a preset");
  EXPECT_EQ(scratch.read("kept.csv"), "precious");
  EXPECT_EQ(run("find . -type f -o -name '*.job' | sort").out, "./bin/sbatch\n./kept.csv\n./six.yaml\n");
}

TEST_F(Submit, ResumesOnlyTheSameShards) {
  ASSERT_EQ(run("dnnsweep submit six.yaml -o out.csv --shards 3").status, 0);
  expect_refusal("six.yaml -o out.csv --shards 3", "--resume");
  expect_refusal("six.yaml -o out.csv --shards 2 --resume", "in 3 shards");
  expect_refusal("six.yaml -o out.csv --shards 3 --set nodes=9 --resume", "cannot be resumed");
  EXPECT_EQ(run("dnnsweep submit six.yaml -o out.csv --shards 3 --time 5 --resume").out, "103\n104\n");
}

TEST_F(Submit, StartsAgainWithOverwrite) {
  const std::string jobs = " && SLURM_ARRAY_TASK_ID=0 sh out.csv.job/measure.sh && sh out.csv.job/merge.sh";
  const std::string submit =
      "dnnsweep submit six.yaml -o out.csv --shards 1 --threads 1 --overwrite --set batch=";
  scratch.write("out.csv", "notes");
  ASSERT_EQ(run(submit + "1" + jobs + " && " + submit + "2" + jobs).status, 0);
  for (const Row& row : rows("out.csv")) EXPECT_EQ(row.spec[Key::batch], 2);
}

TEST_F(Submit, SaysWhatToDoWhenSbatchFails) {
  const Outcome absent = scratch.run("PATH=${PATH%%:*}:$PWD dnnsweep submit nightly -o out.csv");
  EXPECT_EQ(absent.status, 2);
  EXPECT_THAT(absent.err, HasSubstr("no sbatch"));

  const Outcome refused = run("REFUSE=dnnsweep-six dnnsweep submit six.yaml -o out.csv");
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("invalid partition"));

  const Outcome half = run("REFUSE=dnnsweep-merge dnnsweep submit six.yaml -o out.csv");
  EXPECT_EQ(half.status, 1);
  EXPECT_THAT(half.err, AllOf(HasSubstr("once job 102 has ended"), HasSubstr("out.csv.job/merge.sh")));
}

TEST_F(Submit, StartsFewerRanksThanNodesOnTheFirstNodesAndWithoutACountOfCpus) {
  SKIP_WITHOUT_ONEDNN();
  SKIP_WITHOUT_MPI();
  scratch.write("bin/scontrol", "#!/bin/sh\nprintf '%s\\n' n1 n2 n3\n");
  scratch.write("bin/srun", "#!/bin/sh\necho \"$* $SLURM_CPUS_PER_TASK$SLURM_TRES_PER_TASK.\" >>steps.txt\n");
  const Outcome done = run(R"(chmod +x bin/*
    dnnsweep submit six.yaml -o out.csv --shards 1 --nodes 3 --backend onednn --set batch=4 --set 'ranks=[2, 4]'
    SLURM_JOB_NUM_NODES=3 SLURM_CPUS_PER_TASK=2 SLURM_TRES_PER_TASK=cpu=2 SLURM_ARRAY_TASK_ID=0 \
      sh out.csv.job/measure.sh)");
  if (scratch.read("out.csv.job/measure.sh").find("--map-by") != std::string::npos)
    GTEST_SKIP() << "Open MPI's ranks are not started by srun";
  const std::string steps = scratch.read("steps.txt");
  EXPECT_THAT(steps, AllOf(HasSubstr("--ntasks=2 --nodes=2 --nodelist=n1,n2 "),
                           HasSubstr("--ntasks=4 --nodes=3 --nodelist=n1,n2,n3 "), HasSubstr("onednn .\n"),
                           Not(HasSubstr("--cpus-per-task"))))
      << done.err;
}

class Slurm : public Submit {
 protected:
  /// Runs the commands beside a real Slurm, and then waits for its queue to empty.
  Outcome on_cluster(const std::string& commands) const {
    scratch.write("session.sh", "set -e\n" + commands + "\nuntil [[ -z $(squeue -h) ]]; do sleep 0.2; done");
    return scratch.run(shell_word(source_dir() / "tests/cli/with_slurm.sh") + " timeout 120 bash session.sh");
  }

  static constexpr int no_slurm = 77;
};

TEST_F(Slurm, MeasuresAndMergesWithSpecialCharactersInNames) {
  const std::string folder = awkward + " folder";
  const Outcome done = on_cluster(fmt::format(R"sh(
    mkdir {0} && cp six.yaml {0} && cd {0}
    ids=($(SBATCH_PARTITION=main dnnsweep submit six.yaml -o {1}.csv --shards 2 --partition other --time 7 \
      --tag note={1} --set name={1} --sbatch --comment={1}'\'))
    scontrol show job "${{ids[0]}}_0"
    scontrol show job "$(sbatch --parsable --hold --array=1 {1}.csv.job/measure.sh | tee id)" >../rerun.txt
    scancel "$(<id)")sh",
                                              shell_word(folder), shell_word(awkward)));
  if (done.status == no_slurm) GTEST_SKIP() << done.err;
  ASSERT_EQ(done.status, 0) << done.err;
  for (const std::string& job : {done.out, scratch.read("rerun.txt")}) {
    EXPECT_THAT(job, AllOf(HasSubstr("Partition=other"), HasSubstr("TimeLimit=00:07:00"),
                           HasSubstr("Comment=" + awkward + "\\")));
  }
  const std::string output = fmt::format("{}/{}.csv", folder, awkward);
  EXPECT_THAT(rows(output),
              AllOf(SizeIs(6), Each(Field(&Row::status, Status::ok)),
                    Each(Field(&Row::tags, "note=" + awkward)), Each(Field(&Row::sweep, awkward))));
  EXPECT_TRUE(exists(output + ".job/1.log") && exists(output + ".job/merge.log"));
  EXPECT_EQ(scratch.run("find . -name oops").out, "");
}

TEST_F(Slurm, RunsTwoRanksOnOneNodeAndOnTwo) {
  SKIP_WITHOUT_ONEDNN();
  SKIP_WITHOUT_MPI();
  if (this_machine().cores.size() < 2) GTEST_SKIP() << "two ranks need two cores";
  scratch.write("two.yaml",
                "sweeps: [{model: fc, layers: 1, nodes: 8, input: 8, output: 4, batch: 4, ranks: 2}]");
  write_worker_of_a_slurm_node(scratch);
  const Outcome done = on_cluster(R"(
    dnnsweep submit two.yaml -o one.csv --backend onednn --set rounds=1
    until [[ -z $(squeue -h) ]]; do sleep 0.2; done
    dnnsweep submit two.yaml -o two.csv --backend node=./worker --set rounds=1 --threads 2 --nodes 2 --partition pair)");
  if (done.status == no_slurm) GTEST_SKIP() << done.err;
  ASSERT_EQ(done.status, 0) << done.err;
  for (const std::string file : {"one.csv", "two.csv"}) {
    ASSERT_THAT(rows(file), SizeIs(1)) << scratch.read(file + ".job/0.log");
    EXPECT_EQ(rows(file)[0].status, Status::ok) << rows(file)[0].message;
    EXPECT_GT(rows(file)[0].allreduce_ms, 0);
  }
  EXPECT_EQ(rows("two.csv")[0].hosts, 2);
  EXPECT_EQ(rows("two.csv")[0].threads, 2);
}

TEST_F(Slurm, RequeuedTaskResumes) {
  // The worker hangs at the last case until the task has been requeued.
  scratch.write("worker",
                "#!/bin/sh\n[ -n \"$SLURM_RESTART_COUNT\" ] || export FAKE_FAULT_6=hang\nexec fake-worker\n");
  const Outcome done = on_cluster(R"(
    chmod +x worker
    ids=($(dnnsweep submit six.yaml -o out.csv --shards 1 --backend fake=./worker))
    until [[ $(grep -sc ,ok, out.csv.job/0.csv) == 5 ]]; do sleep 0.1; done
    cp out.csv.job/0.csv before.csv
    scontrol requeue "${ids[0]}")");
  if (done.status == no_slurm) GTEST_SKIP() << done.err;
  ASSERT_EQ(done.status, 0) << done.err;
  EXPECT_THAT(scratch.read("out.csv.job/0.csv"), ::testing::StartsWith(scratch.read("before.csv")));
  EXPECT_THAT(scratch.read("out.csv.job/0.log"), HasSubstr("Resuming after 5 rows"));
  EXPECT_THAT(rows("out.csv"), AllOf(SizeIs(6), Each(Field(&Row::status, Status::ok))));
}

}  // namespace
}  // namespace dnnsweep::testing
