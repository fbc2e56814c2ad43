// Ranks on Open MPI, with the plugin built as docs/install.md says for a site's MPI.
#include <gmock/gmock.h>

#include "suite/results/columns.hpp"
#include "suite/workers/machine.hpp"
#include "tests/ranks/watched_run.hpp"
#include "tests/support/mpi.hpp"
#include "tests/support/onednn.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// Makes a build folder, whose name has a space, with this build's programs and a plugin on Open MPI.
Outcome build_on(const std::filesystem::path& open_mpi, const Scratch& scratch) {
  return scratch.run(fmt::format(R"sh(set -e
    cmake={0}/build/env/bin/cmake
    $cmake -S {0} -B 'a build' --preset default -DBUILD_TESTING=OFF -DDNNSWEEP_CUDNN=OFF \
      -DMPI_CXX_COMPILER={1}/bin/mpicxx
    $cmake --build 'a build' --target mpi_plugin dnnsweep-loopback --parallel 1
    cp {2}/bin/dnnsweep{{,-rank,-backend-onednn}} 'a build/bin')sh",
                                 shell_word(source_dir()), shell_word(open_mpi), shell_word(build_dir())));
}

void expect_ok(const Scratch& scratch, const std::string& file, int hosts) {
  const Row row = read_results(scratch.path() / file).at(0);
  EXPECT_EQ(row.status, Status::ok) << file << ": " << row.message;
  EXPECT_THAT(row.collectives, HasSubstr("Open MPI"));
  EXPECT_EQ(row.hosts, hosts);
}

TEST(SlowOpenMpi, RunsTwoRanksAloneAndInSlurm) {
  SKIP_WITHOUT_ONEDNN();
  SKIP_WITHOUT_PROCESS_TOOLS();
  const std::filesystem::path open_mpi = source_dir() / "build/openmpi";
  if (!exists(open_mpi / "bin/mpicxx")) GTEST_SKIP() << "environments/openmpi.yml is not in build/openmpi";
  if (this_machine().default_threads < 2) GTEST_SKIP() << "two ranks need two cores";
  const Scratch scratch;
  const Outcome built = build_on(canonical(open_mpi), scratch);
  ASSERT_EQ(built.status, 0) << built.out << built.err;
  const std::string on_path = "PATH=\"$PWD/a build/bin:$PATH\"; ";
  scratch.write("two.yaml",
                "measure: {rounds: 1}\n"
                "sweeps: [{model: fc, layers: 1, nodes: 8, input: 8, output: 4, batch: 4, ranks: 2}]");

  // The variables are those of a run that `srun --mpi=pmi2` started.
  const Traces alone =
      watch_run(scratch, on_path + "PMI_RANK=0 PMI_SIZE=1 dnnsweep run two.yaml -o alone.csv");
  expect_ok(scratch, "alone.csv", 1);
  EXPECT_THAT(alone.open_addresses + alone.files_left, IsEmpty());

  const Outcome checked = scratch.run(on_path + "dnnsweep check --backend onednn --ranks 3");
  EXPECT_THAT(checked.out, HasSubstr("passed, 0 failed, 0 skipped")) << checked.err;

  const Traces killed = watch_run(
      scratch,
      on_path +
          "mkdir tmp; TMPDIR=$PWD/tmp timeout --signal=KILL 5 dnnsweep run two.yaml -o - --set warmup=1m");
  EXPECT_THAT(killed.files_left + scratch.run("ls -A tmp").out, IsEmpty());

  write_worker_of_a_slurm_node(scratch);
  scratch.write("session.sh", on_path + R"(set -e
    await() { until [[ -z $(squeue -h) ]]; do sleep 0.2; done; }
    dnnsweep submit two.yaml -o one.csv --backend onednn && await
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_btl_tcp_if_include=lo
    dnnsweep submit two.yaml -o two.csv --backend node=./worker --threads 2 --nodes 2 --partition pair && await)");
  const Outcome done =
      scratch.run(shell_word(source_dir() / "tests/cli/with_slurm.sh") + " timeout 300 bash session.sh");
  if (done.status == 77) GTEST_SKIP() << done.err;
  ASSERT_EQ(done.status, 0) << done.err;
  expect_ok(scratch, "one.csv", 1);
  expect_ok(scratch, "two.csv", 2);
}

}  // namespace
}  // namespace dnnsweep::testing
