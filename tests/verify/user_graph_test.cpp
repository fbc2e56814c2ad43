// A graph from a file, measured as a user would.
#include "tests/support/fake_sweep.hpp"
#include "tests/support/onednn.hpp"

namespace dnnsweep::testing {
namespace {

using UserGraph = FakeSweep;

TEST_F(UserGraph, ComputesWhatTheModelThatItCameFromDoes) {
  SKIP_WITHOUT_ONEDNN();
  const std::string model = "rnn/lstm/layers=1/embedding=8/length=3/vocab=9/batch=";
  scratch.write("sweep.yaml",
                "backends: onednn\nmeasure: {rounds: 1, warmup: 0}\nsweeps: [{file: g.json, batch: 4}]");
  ASSERT_EQ(scratch.run("dnnsweep graph --case " + model + "2 -o g.json").status, 0);
  ASSERT_EQ(run().status, 0);
  ASSERT_EQ(run("--resume --case " + model + "4").status, 0);
  const Row graph = rows().at(0), original = rows().at(1);
  EXPECT_EQ(std::tie(graph.loss_after, graph.checksum, graph.step_flops),
            std::tie(original.loss_after, original.checksum, original.step_flops));
  EXPECT_NEAR(graph.tokens_per_s.value(), 3 * *graph.examples_per_s, 1e-6 * *graph.tokens_per_s);
  EXPECT_EQ(graph.graph_file, "g.json");
}

TEST_F(UserGraph, IsResumedRemeasuredAndReadWithoutItsFile) {
  scratch.write("sweep.yaml",
                "backends: fake=fake-worker\nsweeps: [{model: graph, file: g.json, batch: [1, 2, 3]}]");
  scratch.run("dnnsweep graph --case squeezenet/batch=1 >g.json");
  ASSERT_EQ(run().status, 0);
  scratch.run("mv out.csv old.csv");
  ASSERT_EQ(run("", "FAKE_STEP_MS_2=2").status, 0);
  EXPECT_THAT(run("--resume --case " + rows().at(0).id).err, HasSubstr("3 rows (3 ok)"));
  const std::string remeasure =
      "dnnsweep compare old.csv out.csv --gate --remeasure --backend fake=fake-worker";
  EXPECT_EQ(scratch.run(remeasure).status, 0);
  EXPECT_THAT(scratch.run("dnnsweep graph --case mobilenet/batch=1 >g.json; " + remeasure).err,
              HasSubstr("it has changed"));
  EXPECT_EQ(
      scratch.run("rm g.json && dnnsweep report old.csv out.csv -o page.html && dnnsweep merge *.csv").status,
      0);
  EXPECT_THAT(scratch.run("dnnsweep run --case " + rows().at(0).id).err, HasSubstr("names its file"));
}

}  // namespace
}  // namespace dnnsweep::testing
