// The PyTorch and JAX workers. Their ops are tested with every other backend's, in ../ops_test.cpp.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <set>
#include <sstream>
#include <thread>

#include "backends/worker/json.hpp"
#include "suite/io/csv_table.hpp"
#include "suite/verify/golden.hpp"
#include "tests/backends/python/frameworks.hpp"
#include "tests/support/onednn.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::HasSubstr;

const std::string small_cnn = "cnn/block=bottleneck/blocks=1/filters=4/image=32/output=5/batch=2";
const std::string small_rnn = "rnn/cell=lstm/layers=2/embedding=8/length=4/vocab=9/batch=2";
const std::string small_transformer = "transformer/layers=1/embedding=8/length=4/vocab=9/heads=2/batch=2";

void expect_golden(const std::string& backend, const std::string& selection, std::size_t count) {
  const Outcome check = Scratch().run(fmt::format("dnnsweep check --backend {} {}", backend, selection));
  EXPECT_THAT(check.out, HasSubstr(fmt::format("\n{} passed, 0 failed, 0 skipped", count))) << check.err;
}

class Framework : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (is_absent(GetParam())) GTEST_SKIP() << "no Python has " << GetParam();
  }

  /// Within the tolerances of a golden case.
  static void expect_as_onednn(const std::vector<std::string>& ids) {
    SKIP_WITHOUT_ONEDNN();
    Worker framework = start(GetParam());
    for (const std::string& id : ids) {
      SCOPED_TRACE(id);
      const Graph graph = graph_of(id);
      const auto fingerprint = [&](Worker& worker) {
        worker.load(graph);
        const Fingerprint found = take_fingerprint(worker, graph.settings);
        worker.unload();
        return found;
      };
      Worker onednn = start("onednn");
      const Fingerprint ours = fingerprint(onednn);
      const Fingerprint theirs = fingerprint(framework);
      EXPECT_NEAR(ours.loss, theirs.loss, 2e-5 * theirs.loss);
      EXPECT_LT(checksum_distance(ours.checksum, theirs.checksum), 1e-4);
      if (!graph.settings.training()) continue;
      const double norm = theirs.grad_norm.value_or(NAN);
      const double drop = theirs.loss - theirs.loss_after.value_or(NAN);
      EXPECT_GT(drop, 1e-4 * theirs.loss) << "too small to show the updates";
      EXPECT_NEAR(ours.grad_norm.value_or(NAN), norm, 2e-3 * norm);
      EXPECT_NEAR(ours.loss - ours.loss_after.value_or(NAN), drop, 0.01 * drop + 1e-5);
    }
  }
};

// XLA takes seconds to compile even a small training step, so most of JAX's are among the slow tests.
TEST_P(Framework, AgreesWithAGoldenCaseOfEachFamily) {
  expect_golden(GetParam(),
                "--case fc/layers=3/nodes=37/input=101/output=11/batch=5/adam "
                "--case cnn/output=10/residual/blocks=1/filters=4/image=32/batch=4 "
                "--case rnn/layers=2/gru/embedding=8/length=5/vocab=6/batch=3/sgd/learning_rate=0.5 "
                "--case transformer/layers=2/embedding=48/length=17/vocab=99/heads=3/batch=2/decode",
                4);
}

TEST_P(Framework, SlowAgreesWithEveryGoldenCase) {
  expect_golden(GetParam(), "--ranks 1", golden_cases().size());
}

TEST_P(Framework, AgreesWithTheGoldenRetinanetAndTransformerBase) {
  if (GetParam() == "torch") return expect_golden("torch", "--model retinanet,transformer_base", 4);
  expect_golden(GetParam(),
                "--case retinanet/output=5/image=72/batch=2/infer "
                "--case transformer_base/length=9/vocab=50/batch=3/infer",
                2);
}

/// The rows of the first logits are longer than the workers' chunks, and no size is a multiple of 16.
TEST_P(Framework, SumsEveryOutputsLogitsInTheirLogicalOrder) {
  Worker worker = start(GetParam());
  for (const Mode mode : {Mode::train, Mode::infer}) {
    Builder b({.mode = mode});
    const TensorId images = b.conv(b.input({2, 3, 111, 111}), {.channels = 3});
    b.add(HuberLoss{{images, b.seeded("target", Role::input, b.shape(images), {.scale = 1}), 1}});
    const TensorId classes = b.dense(b.add(GlobalPool{images}), 7);
    b.softmax_loss(classes);
    const Graph graph = b.finish();

    worker.load(graph, {.inspect = true});
    worker.run(1);
    Checksum right(checksum_size);
    std::uint64_t i = 0;
    for (const TensorId logits : {images, classes}) {
      for (const double logit : worker.read(logits, Part::value)) {
        right[i % checksum_size] += checksum_sign(graph.settings.seed, i) * logit;
        ++i;
      }
    }
    worker.load(graph);
    EXPECT_LT(checksum_distance(take_fingerprint(worker, graph.settings).checksum, right), 1e-5);
  }
}

TEST_P(Framework, SlowAgreesWithOnednnOnRetinanetAndTransformerBaseAtFullSize) {
  expect_as_onednn({"retinanet/batch=1/infer", "retinanet/batch=1/sgd/learning_rate=0.00001",
                    "transformer_base/batch=1/infer", "transformer_base/batch=1/sgd/learning_rate=0.0001"});
}

TEST_P(Framework, KeepsToOneThreadEvenUnpinned) {
  const auto processor_time = [] {
    rusage usage{};
    getrusage(RUSAGE_CHILDREN, &usage);
    return Seconds(std::chrono::seconds(usage.ru_utime.tv_sec) +
                   std::chrono::microseconds(usage.ru_utime.tv_usec));
  };
  const Seconds before = processor_time();
  const auto begin = std::chrono::steady_clock::now();
  Seconds running{};
  {
    Worker worker = start(GetParam(), {.threads = 1});
    worker.load(graph_of("fc/layers=2/nodes=1024/input=1024/output=1024/batch=1024/infer"));
    while (running < Seconds(1)) running += Seconds(worker.run(4).seconds);
  }
  // A busy machine only lowers this. A second thread would raise it by all of `running`.
  EXPECT_LT(processor_time() - before - (std::chrono::steady_clock::now() - begin), running / 2);
}

TEST_P(Framework, FlushesDenormalsOnEveryThread) {
  Builder b({.mode = Mode::infer});
  const TensorId tiny = b.seeded("input", Role::input, {512, 256}, {.scale = 1e-21});
  const TensorId outputs = b.dense(tiny, Weights{b.parameter("weight", {256, 256}, 1e-21), {}});
  b.softmax_loss(outputs);
  Worker worker = start(GetParam());
  worker.load(b.finish(), {.inspect = true});
  worker.run(1);
  EXPECT_EQ(std::ranges::count(worker.read(outputs, Part::value), 0.0F), 512 * 256);
}

TEST_P(Framework, MeasuresCeilingsAndRefusesWhatTheDeviceLacks) {
  Worker worker = start(GetParam(), {.device = "cpu"});
  EXPECT_TRUE(worker.description().cpu);
  const Ceilings best = worker.ceilings(Precision::fp32);
  EXPECT_TRUE(best.flops_per_s > 1e8 && best.flops_per_s < 1e13) << best.flops_per_s;
  EXPECT_TRUE(best.bytes_per_s > 1e8 && best.bytes_per_s < 1e12) << best.bytes_per_s;
  EXPECT_THAT(refusal([&] { worker.load(graph_of(small_fc + "/train/tf32")); }), HasSubstr("unsupported"));
  EXPECT_THAT(start(GetParam(), {.device = "cpu:7"}).description().unavailable,
              HasSubstr("no device 'cpu:7'"));
}

TEST_P(Framework, ReportsOutOfMemoryAndGoesOn) {
  Worker worker = start(GetParam(), {.threads = 2, .device = "cpu"});
  // In the first the weights do not fit; in the second only the activations, of 4 GiB, do not.
  for (const char* id : {"fc/layers=64/nodes=4096/input=2/output=2/batch=1",
                         "fc/layers=1/nodes=16384/input=2/output=2/batch=65536"}) {
    EXPECT_THAT(refusal([&] { worker.load(graph_of(id), {.host_memory_bytes = 1 << 30}); }),
                HasSubstr("out_of_memory"));
  }
  worker.load(graph_of(small_fc), {.host_memory_bytes = 1 << 30});
  EXPECT_TRUE(take_fingerprint(worker, {}).finite());
}

INSTANTIATE_TEST_SUITE_P(Each, Framework, ::testing::Values("torch", "jax"),
                         [](const auto& backend) { return backend.param; });

class Torch : public ::testing::Test {
 protected:
  void SetUp() override {
    if (is_absent("torch")) GTEST_SKIP() << "no Python has torch";
  }
};

TEST_F(Torch, AgreesWithTheGoldenFamilies) {
  expect_golden("torch", "--ranks 1 --model fc,cnn,rnn,transformer,llama", 43);
}

TEST_F(Torch, CompilesAGoldenCase) {
  const Golden& golden = golden_cases().at(1);
  const Graph graph = build_graph(golden.spec);
  Worker worker = start("torch-compile");
  worker.load(graph);
  const Fingerprint found = take_fingerprint(worker, graph.settings);
  EXPECT_THAT(judge(golden, Precision::fp32, count_work(graph), found).faults, ::testing::IsEmpty());
  EXPECT_EQ(found.checksum.size(), checksum_size);
}

TEST_F(Torch, SlowCompilesRecurrenceAndDecoding) {
  expect_golden("torch-compile",
                "--case rnn/cell=lstm/layers=2/embedding=33/length=7/vocab=50/batch=1/infer "
                "--case transformer/layers=2/embedding=48/length=17/vocab=99/heads=3/batch=2/decode",
                2);
}

TEST_F(Torch, SlowCompilesLlamaInEveryMode) { expect_golden("torch-compile", "--model llama", 13); }

TEST_F(Torch, SlowCompilesAGlobalPoolThatFeedsTheLoss) {
  expect_golden("torch-compile", "--case squeezenet/batch=2/train/sgd/learning_rate=0.0001", 1);
}

TEST_F(Torch, LeavesNoThreadSpinningForTheNextWorker) {
  const Scratch scratch;
  Worker worker = start_after(scratch, "echo $$ >pid; export KMP_BLOCKTIME=500", "torch");
  clockid_t clock{};
  ASSERT_EQ(clock_getcpuclockid(std::stoi(scratch.read("pid")), &clock), 0);
  const auto processor_time = [&] {
    timespec time{};
    clock_gettime(clock, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  };
  worker.load(graph_of("fc/layers=1/nodes=512/input=512/output=512/batch=512/infer"));
  worker.unload();
  const auto before = processor_time();
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  EXPECT_LT(processor_time() - before, std::chrono::milliseconds(100));
}

TEST_F(Torch, ProfilesEveryNodeInBothDirections) {
  const Graph graph = graph_of(small_cnn);
  Worker worker = start("torch");
  worker.load(graph);
  std::map<Direction, std::set<std::int64_t>> nodes;
  for (const KernelTime& kernel : worker.profile(2)) {
    EXPECT_GT(kernel.seconds, 0);
    nodes[kernel.direction].insert(kernel.node.value_or(-1));
  }
  EXPECT_EQ(nodes[Direction::forward].size(), graph.nodes.size());
  EXPECT_EQ(nodes[Direction::backward], nodes[Direction::forward]);
  EXPECT_EQ(nodes[Direction::update], std::set<std::int64_t>{-1});
}

TEST_F(Torch, RunsTheSameModelsAsThePlainModules) {
  const Scratch scratch;
  const Outcome run =
      scratch.run(fmt::format("dnnsweep run --backend torch --backend module={} -o out.csv --set rounds=1 "
                              "--case {} --case {} --case {} --case {}",
                              shell_word(source_dir() / "scripts/experiments/torch-module.sh"), small_fc,
                              small_cnn, small_rnn, small_transformer));
  ASSERT_EQ(run.status, 0) << run.out << run.err;
  const CsvTable rows("out.csv", scratch.read("out.csv"), {"loss_after", "checksum"});
  ASSERT_EQ(rows.size(), 8);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const double paired = rows.real(row ^ 1U, rows.find("loss_after")).value_or(NAN);
    EXPECT_NEAR(rows.real(row, rows.find("loss_after")).value_or(NAN), paired, 1e-4 * paired);
    const auto checksum = rows.find("checksum");
    EXPECT_LT(checksum_distance(rows.reals(row, checksum), rows.reals(row ^ 1U, checksum)), 1e-4);
  }
}

TEST(Jax, LowersEveryModelForTheTpu) {
  if (is_absent("jax")) GTEST_SKIP() << "no Python has jax";
  std::vector<std::string> ids{small_fc,
                               small_cnn,
                               small_transformer + "/decode",
                               small_transformer + "/infer",
                               small_llama + "/prefill",
                               small_llama + "/decode",
                               small_mixture + "/decode"};
  for (const std::string& id :
       {small_fc, small_cnn, small_rnn, small_transformer, small_llama, small_mixture})
    ids.push_back(id + "/train/bf16");
  for (const Family& family : families()) {
    if (family.real_world) ids.push_back(fmt::format("{}/batch=8/train/bf16/sgd", family.name));
  }
  const Scratch scratch;
  std::string graphs;
  for (const std::string& id : ids) graphs += to_line(graph_of(id)) + '\n';
  scratch.write("graphs", graphs);
  const Outcome run =
      scratch.run(fmt::format("dnnsweep-backend-jax --python {} graphs",
                              shell_word(source_dir() / "tests/backends/python/export_for_tpu.py")));
  ASSERT_EQ(run.status, 0) << run.err;
  std::istringstream replies(run.out);
  for (const std::string& id : ids) {
    Json lowered;
    replies >> lowered;
    EXPECT_EQ(lowered["platforms"], Json::array({"tpu"})) << id;
    EXPECT_GT(lowered["matmuls"], 0) << id;
    // Unless a matmul asks for more, a TPU multiplies fp32 in bf16.
    EXPECT_EQ(lowered["strict"], id.find("bf16") == std::string::npos ? lowered["matmuls"] : Json(0)) << id;
  }
}

TEST(Launcher, SaysWhyAFrameworkIsAbsent) {
  const Outcome run = Scratch().run("DNNSWEEP_PYTHON=false dnnsweep check --backend jax");
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.err, HasSubstr("DNNSWEEP_PYTHON is not a Python of 3.10 or later with jax"));
}

/// The user's own python3.
class PlainPython : public ::testing::Test {
 protected:
  void SetUp() override {
    if (scratch.run("python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))'").status != 0) {
      GTEST_SKIP() << "python3 is missing, or older than 3.10";
    }
  }

  /// Checks and runs an example worker, and returns the checksum of its row.
  Checksum check_and_run(const std::string& program) {
    scratch.write("mine.py", program);
    const Outcome check =
        scratch.run("chmod +x mine.py && dnnsweep check --backend mine=./mine.py --model fc");
    EXPECT_EQ(check.status, 0) << check.err;
    EXPECT_THAT(check.out, HasSubstr("\n1 passed, 0 failed"));
    const Outcome run = scratch.run(fmt::format(
        "dnnsweep run --backend mine=./mine.py --set rounds=1 --case {}/infer -o out.csv", small_fc));
    EXPECT_EQ(run.status, 0) << run.err;
    const CsvTable rows("out.csv", scratch.read("out.csv"), {"status", "checksum"});
    EXPECT_EQ(rows.text(0, rows.find("status")), "ok");
    return rows.reals(0, rows.find("checksum"));
  }

  Scratch scratch;
};

/// The file is the example of the first release's manual, and must not be edited.
TEST_F(PlainPython, RunsTheFirstReleasesExampleWorker) {
  EXPECT_TRUE(check_and_run(read_file(source_dir() / "tests/backends/python/released_worker.txt")).empty());
}

TEST_F(PlainPython, RunsTheManualsWorker) {
  const std::string manual = read_file(source_dir() / "docs/backends.md");
  const std::size_t begin = manual.find("#!/usr/bin/env python3");
  EXPECT_EQ(check_and_run(manual.substr(begin, manual.find("```", begin) - begin)).size(), checksum_size);
}

TEST_F(PlainPython, IsUsedWhenItHasTheFramework) {
  const std::string which = " -c 'import sys; print(sys.executable)'";
  const Outcome run = scratch.run(
      "mkdir -p site/torch && touch site/torch/__init__.py && unset DNNSWEEP_PYTHON && "
      "PYTHONPATH=$PWD/site dnnsweep-backend-torch --python" +
      which);
  EXPECT_EQ(run.out, scratch.run("python3" + which).out) << run.err;
}

}  // namespace
}  // namespace dnnsweep::testing
