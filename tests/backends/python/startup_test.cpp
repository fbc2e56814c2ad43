// How the PyTorch and JAX workers start: their cores, their description, and their errors.
#include <gmock/gmock.h>
#include <sched.h>

#include "tests/backends/python/frameworks.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::Each;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAreArray;

using Cpus = std::vector<int>;

Cpus affinity_of(pid_t thread) {
  cpu_set_t set{};
  sched_getaffinity(thread, sizeof set, &set);
  Cpus cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

class Startup : public ::testing::Test {
 protected:
  void SetUp() override {
    if (is_absent("torch") || is_absent("jax")) GTEST_SKIP() << "no Python has torch, or none has jax";
  }

  std::string why_unavailable(const std::string& commands, const std::string& backend,
                              const Placement& placement = {}) {
    return start_after(scratch, commands, backend, placement).description().unavailable;
  }

  Outcome run_python(const std::string& program) {
    scratch.write("program.py", program);
    return scratch.run("XDG_CACHE_HOME=$PWD/cache dnnsweep-backend-torch --python program.py");
  }

  Scratch scratch;
};

class OnTwoCores : public Startup {
 protected:
  void SetUp() override {
    Startup::SetUp();
    if (cores.size() < 2) GTEST_SKIP() << "there is only one CPU";
    cores.resize(2);
  }

  /// The affinity of each thread of a worker that was started with variables that ask for one CPU.
  std::vector<Cpus> affinities(const std::string& backend) {
    const std::string commands = fmt::format(
        "echo $$ >pid; export GOMP_CPU_AFFINITY={} OMP_PROC_BIND=master KMP_HW_SUBSET=1c,1t "
        "KMP_AFFINITY=explicit,proclist=[{}]",
        cores[0], cores[0]);
    const Worker worker = start_after(scratch, commands, backend, on_cpu());
    EXPECT_EQ(worker.description().unavailable, "");
    std::vector<Cpus> found;
    const std::string tasks = fmt::format("/proc/{}/task", std::stoi(scratch.read("pid")));
    for (const auto& task : std::filesystem::directory_iterator(tasks))
      found.push_back(affinity_of(std::stoi(task.path().filename())));
    return found;
  }

  Placement on_cpu() const { return {.threads = 2, .cores = cores, .device = "cpu"}; }

  /// Commands after which the worker's main thread moves to the first core when it imports the module.
  std::string move_at_import(const std::string& module) {
    scratch.write("sitecustomize.py", fmt::format(R"(import os, sys
sys.addaudithook(lambda event, args: event == "import" and args[0] == "{}" and os.sched_setaffinity(0, [{}]))
)",
                                                  module, cores[0]));
    return "export PYTHONPATH=$PWD";
  }

  Cpus cores = affinity_of(0);
};

TEST_F(OnTwoCores, TorchOverrulesVariablesThatMoveItsThreads) {
  EXPECT_THAT(affinities("torch"), AllOf(Contains(Cpus{cores[0]}), Contains(Cpus{cores[1]})));
}

TEST_F(OnTwoCores, JaxGivesEveryThreadBothCores) { EXPECT_THAT(affinities("jax"), Each(cores)); }

TEST_F(OnTwoCores, TorchRefusesWhenOpenMpLacksACore) {
  EXPECT_THAT(why_unavailable(move_at_import("torch") + " KMP_WARNINGS=0", "torch", on_cpu()),
              AllOf(HasSubstr(fmt::format("no OpenMP thread is bound to CPUs [{}]", cores[1])),
                    HasSubstr("KMP_WARNINGS=0")));
}

TEST_F(OnTwoCores, JaxRefusesWhenAThreadLacksACore) {
  EXPECT_THAT(why_unavailable(move_at_import("jax"), "jax", on_cpu()),
              HasSubstr(fmt::format("a thread is on CPUs [{}], and not on", cores[0])));
}

TEST_F(Startup, RefusesCoresThatDoNotExist) {
  const Outcome run = run_python(R"(from dnnsweep_workers.protocol import Server
print(Server(None).reply('{"request": "describe", "cores": [100000]}')["unavailable"])
)");
  EXPECT_EQ(run.out, "cannot run on CPUs [100000]: Invalid argument\n") << run.err;
}

TEST_F(Startup, RemovesTheVariablesThatChangeFp32) {
  const Outcome run = run_python(R"(import os
from dnnsweep_workers.host import clean_environment

names = "CUBLAS_EMULATE_SINGLE_PRECISION", "NVIDIA_TF32_OVERRIDE", "CUDA_LAUNCH_BLOCKING"
os.environ.update(dict.fromkeys(names, "1"))
clean_environment()
print(*(name for name in names if name in os.environ))
)");
  EXPECT_EQ(run.out, "CUDA_LAUNCH_BLOCKING\n") << run.err;
}

TEST_F(Startup, DescribesTheFeaturesAndTheLibraryFile) {
  for (const std::string backend : {"torch", "jax"}) {
    const Description description = start(backend).description();
    Features expected = all_features();
    if (backend == "torch") expected.insert(expected.end(), {"hf", "module"});
    EXPECT_THAT(description.features, UnorderedElementsAreArray(expected));
    EXPECT_THAT(description.library, ContainsRegex("digest [0-9a-f]{12}$"));
    EXPECT_TRUE(std::filesystem::is_regular_file(description.library_path)) << backend;
  }
}

TEST_F(Startup, AnOldJaxSaysWhatSeveralRanksNeed) {
  scratch.write("program.py", R"(import jax
from dnnsweep_workers.jax_backend.backend import JaxBackend
from dnnsweep_workers.placement import Placement

backend = JaxBackend(Placement(1, [], "cpu", 1))
for version in (0, 6, 0), (0, 6, 1), (0, 10, 0):
    jax.__version__, jax.__version_info__ = ".".join(map(str, version)), version
    print(backend.describe().get("ranks_unavailable"))
)");
  const Outcome run = scratch.run("dnnsweep-backend-jax --python program.py");
  EXPECT_EQ(run.out, "several ranks need JAX 0.6.1 or later, and this is 0.6.0; upgrade it\nNone\nNone\n")
      << run.err;
}

TEST_F(Startup, TheDigestFollowsTheBytesAndNotThePath) {
  const Outcome run = run_python(R"(import mmap, os, pathlib, time
from dnnsweep_workers.library import describe_library, release

def library(folder, content):
    path = pathlib.Path(folder, "libmock.so.1").resolve()
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    os.utime(path, (0, 0))
    with path.open() as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ):
        found = describe_library("Mock", "libmock", "libother")
        assert found == describe_library("Mock", "libmock", "libother")
    assert found["library_path"] == str(path)
    time.sleep(0.02)  # one tick of the file system's clock
    return found["library"]

print(library("a", b"one") == library("b c", b"one") != library("a", b"two"))
print(release("A", "1", "0123456789abcdef"), release("B", "2", "Unknown"), release("C", "3", None))
)");
  EXPECT_EQ(run.out, "True\nA 1 (commit 0123456789ab) B 2 C 3\n") << run.err;
}

TEST_F(Startup, RefusesUnknownWordsAndTakesTheGraphsLossScale) {
  const Outcome run = run_python(R"(import json
from dnnsweep_workers.graph import parse_graph
from dnnsweep_workers.protocol import Server

print(Server(None).reply(json.dumps({"request": "ceilings", "precision": "fp4"}))["status"])
empty = {"tensors": [], "nodes": []}
for field in "mode", "precision", "optimizer":
    try:
        parse_graph(empty | {field: "new"})
    except Exception as error:
        print(type(error).__name__)
print(parse_graph(empty | {"precision": "fp16", "loss_scale": 512}).loss_scale)
)");
  EXPECT_EQ(run.out, "unsupported\nUnsupportedError\nUnsupportedError\nUnsupportedError\n512\n") << run.err;
}

TEST_F(Startup, AnOpIsOneClassWhoseFieldsAreChecked) {
  const Outcome run = run_python(R"(from dataclasses import dataclass
from typing import Literal
from dnnsweep_workers.graph import parse_graph
from dnnsweep_workers.ops import Op, TensorId

@dataclass(frozen=True)
class Blend(Op, name="blend"):
    inputs: list[TensorId]
    mask: TensorId | None = None
    kind: Literal["soft", "hard"] = "soft"

node = {"op": "blend", "output": 3, "inputs": [0, 1]}
for change in {"kind": None, "new": 1}, {"mask": 2}, {"kind": "new"}, {"op": "new"}, {"inputs": None}:
    try:
        op = parse_graph({"tensors": [], "nodes": [node | change]}).nodes[0].op
        print(op.kind, op.operands())
    except Exception as error:
        print(error)
)");
  EXPECT_THAT(run.out,
              AllOf(::testing::StartsWith("soft [0, 1]\nsoft [0, 1, 2]\nthis backend has no kind called new\n"
                                          "this backend has no op called new\n"),
                    EndsWith("argument: 'inputs'\n")))
      << run.err;
}

TEST_F(Startup, EndsWithTheErrorOfABrokenInterpreter) {
  scratch.write("python", R"(#!/bin/sh
printf '"quoted" \\ \t\001\377 %%s\nlibpython3.so: cannot open shared object file\n' >&2
exit 127
)");
  EXPECT_THAT(why_unavailable("chmod +x python; export DNNSWEEP_PYTHON=./python", "torch"),
              EndsWith(R"(status 127: "quoted" \ ?? %s libpython3.so: cannot open shared object file)"));
  EXPECT_THAT(why_unavailable("export PYTHONHOME=$PWD", "jax"), HasSubstr("No module named 'encodings'"));
}

TEST_F(Startup, EndsWithTheErrorOfAFailedImport) {
  scratch.write("jax.py", "raise RuntimeError('advice ' * 999) from OSError('libxla.so \\udcff is missing')");
  EXPECT_THAT(why_unavailable("export PYTHONPATH=$PWD", "jax"), EndsWith("OSError: libxla.so ? is missing"));
}

TEST_F(Startup, SlowEndsWithTheErrorOfTheCompiler) {
  scratch.write("g++", R"(#!/bin/sh
[ "$1" = --version ] && echo 'g++ (GCC) 14.1.0' && exit
echo 'cc1plus: fatal error: the disk is full' >&2
exit 1
)");
  const std::string commands = fmt::format(
      "chmod +x g++; export CXX=$PWD/g++ TORCHINDUCTOR_CACHE_DIR=$PWD/cache "
      "DNNSWEEP_PYTHON=\"$({} --python -c 'import sys; print(sys.executable)')\"",
      shell_word(launcher("torch")));
  Worker worker = start_after(scratch, commands, "torch-compile", {.device = "cpu"});
  EXPECT_THAT(refusal([&] { worker.load(graph_of(small_fc)); }), EndsWith("the disk is full"));
}

}  // namespace
}  // namespace dnnsweep::testing
