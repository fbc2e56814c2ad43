// The worker with the threads of a large machine, unpinned on however few cores there are. Linux's counters
// show which threads start, wake and first touch memory.
#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

#include "models/family.hpp"
#include "suite/workers/worker.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep::onednn {
namespace {

namespace fs = std::filesystem;

struct Counters {
  std::int64_t sleeps = 0;
  std::int64_t page_faults = 0;
};
using Threads = std::map<std::string, Counters>;  // by thread id

class CountedWorker {
 public:
  explicit CountedWorker(int threads)
      : worker({"onednn", wrapper()}, Placement{.threads = threads}, Seconds(300)) {}

  Threads threads() const {
    std::string pid;
    std::ifstream(scratch_.path() / "pid") >> pid;
    Threads found;
    for (const auto& task : fs::directory_iterator("/proc/" + pid + "/task")) {
      Counters& counters = found[task.path().filename()];
      std::ifstream status(task.path() / "status");
      for (std::string word; status >> word;) {
        if (word == "voluntary_ctxt_switches:") status >> counters.sleeps;
      }
      std::ifstream stat(task.path() / "stat");
      std::string skipped;
      for (int field = 1; field < 10; ++field) stat >> skipped;
      stat >> counters.page_faults;
    }
    return found;
  }

  /// The threads that wake at least once in each step.
  int threads_in_a_step() {
    constexpr int steps = 5;
    worker.run(1);
    const Threads before = threads();
    worker.run(steps);
    int count = 0;
    for (const auto& [id, counters] : threads())
      count += counters.sleeps - before.at(id).sleeps >= steps / 2 ? 1 : 0;
    return count;
  }

 private:
  fs::path wrapper() const {
    const fs::path script = scratch_.write(
        "worker", "#!/bin/sh\necho $$ >" + testing::shell_word(scratch_.path() / "pid") +
                      "\nOMP_WAIT_POLICY=passive exec " +
                      testing::shell_word(testing::build_dir() / "bin/dnnsweep-backend-onednn") + "\n");
    fs::permissions(script, fs::perms::owner_all);
    return script;
  }

  testing::Scratch scratch_;

 public:
  Worker worker;
};

Graph graph_of(const std::string& id) { return build_graph(complete(Case::from_id(id))); }

class ManyThreads : public ::testing::TestWithParam<int> {
 protected:
  /// No thread may start or end in a step, and the results must be those of one thread.
  void expect_steady_and_right(const std::vector<std::string>& cases) {
    CountedWorker one(1);
    for (const std::string& id : cases) {
      SCOPED_TRACE(id);
      const Graph graph = graph_of(id);
      one.worker.load(graph);
      many.worker.load(graph);
      const Threads before = many.threads();
      EXPECT_EQ(std::ssize(before), GetParam());
      if (graph.settings.training()) {
        EXPECT_NEAR(many.worker.gradient_norm().value / one.worker.gradient_norm().value, 1, 2e-3);
      }
      one.worker.run(1);
      many.worker.run(1);
      EXPECT_NEAR(many.worker.loss().value / one.worker.loss().value, 1, 1e-3);
      for (const auto& [thread, counters] : many.threads()) EXPECT_TRUE(before.contains(thread)) << thread;
    }
  }

  CountedWorker many{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Counts, ManyThreads, ::testing::Values(16, 64, 192),
                         ::testing::PrintToStringParamName());

TEST_P(ManyThreads, NoStepStartsAThreadAndAllAgreeWithOneThread) {
  expect_steady_and_right({
      "cnn/block=residual/blocks=1/filters=16/image=64/output=100/batch=2/sgd",
      "cnn/block=bottleneck/blocks=1/filters=16/image=100/output=100/batch=8/sgd",
      "fc/layers=2/nodes=3000/input=500/output=100/batch=40/sgd",
      "rnn/layers=2/lstm/embedding=100/length=20/vocab=3/batch=67/sgd",
      "rnn/layers=1/gru/embedding=400/length=10/vocab=50/batch=9/infer",
      "transformer/layers=1/embedding=128/heads=2/length=700/vocab=100/batch=1/sgd",
      "llama/layers=1/embedding=256/heads=8/kv_heads=2/feed_forward=512/vocab=300/length=500/batch=1/sgd",
      "llama/layers=1/embedding=1024/heads=8/kv_heads=2/feed_forward=64/vocab=9/length=2000/batch=1/decode",
      "transformer/layers=1/embedding=256/heads=2/length=1501/vocab=9/batch=1/decode",
  });
}

TEST_P(ManyThreads, NorDoExperts) {
  const std::string shape = "llama/layers=1/embedding=328/heads=2/vocab=9/feed_forward=200/experts=12/";
  expect_steady_and_right({
      shape + "active_experts=3/length=600/batch=1/sgd",
      shape + "active_experts=2/length=3/batch=1/sgd",
      shape + "active_experts=2/length=3/batch=2/decode",
      shape + "active_experts=2/length=3/batch=2/decode/int8",
      shape + "active_experts=2/length=3/batch=2/decode/w8a16",
      shape + "active_experts=3/length=33/batch=1/prefill/w4a16",
  });
}

TEST_P(ManyThreads, SlowNorDoTheRealWorldModels) {
  expect_steady_and_right({"resnet50/batch=4/sgd", "densenet121/batch=4/sgd", "squeezenet/batch=4/sgd",
                           "mobilenet/batch=4/sgd", "retinanet/batch=1/infer",
                           "transformer_base/batch=1/sgd"});
}

TEST_P(ManyThreads, ASmallStepWakesFewThreadsAndALargeOneAll) {
  many.worker.load(graph_of("fc/layers=4/nodes=128/input=128/output=100/batch=128"));
  EXPECT_THAT(many.threads_in_a_step(), ::testing::AllOf(::testing::Ge(2), ::testing::Le(4)));
  many.worker.load(graph_of("fc/layers=1/nodes=4096/input=2048/output=100/batch=16"));
  EXPECT_EQ(many.threads_in_a_step(), GetParam());
}

TEST_P(ManyThreads, NoThreadFirstTouchesMuchOfTheWeights) {
  many.worker.load(graph_of("fc/layers=1/nodes=8/input=8/output=8/batch=1/infer"));
  const Threads before = many.threads();
  many.worker.load(graph_of("fc/layers=1/nodes=16384/input=8192/output=8/batch=1/infer"));
  int touching = 0;
  for (const auto& [id, counters] : many.threads())
    touching += counters.page_faults > before.at(id).page_faults ? 1 : 0;
  EXPECT_GE(touching, 3 * GetParam() / 4);
}

TEST_P(ManyThreads, TheMemoryDoesNotGrowWithThreadsTimesWeights) {
  CountedWorker two(2);
  for (const char* id :
       {"cnn/block=residual/blocks=1/filters=64/image=128/output=100/batch=32",
        "fc/layers=2/nodes=4096/input=2000/output=1000/batch=64",
        "rnn/layers=1/lstm/embedding=500/length=10/vocab=16/batch=1024",
        "llama/layers=1/embedding=512/heads=4/vocab=9/feed_forward=256/experts=64/active_experts=4/"
        "length=8/batch=1/infer"}) {
    const auto bytes = [&](Worker& worker) { return worker.load(graph_of(id)).memory_bytes.value(); };
    EXPECT_LT(bytes(many.worker), 3 * bytes(two.worker) / 2) << id;
  }
}

}  // namespace
}  // namespace dnnsweep::onednn
