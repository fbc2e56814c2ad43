// Names and experts, through the commands that write and read results.
#include "tests/support/fake_sweep.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;

class Named : public FakeSweep {
 protected:
  /// Writes a sweep.yaml of a small model with these keys too.
  void sweep(const std::string& keys,
             const std::string& model = "model: fc, layers: 1, input: 3, output: 2") const {
    scratch.write("sweep.yaml",
                  fmt::format("backends: [fake=fake-worker]\nthreads: 1\nmeasure: {{rounds: 2}}\n"
                              "sweeps: [{{{}, {}}}]\n",
                              model, keys));
  }

  /// The standard output of a command that must succeed.
  std::string output(const std::string& command) const {
    const Outcome outcome = scratch.run(command);
    EXPECT_EQ(outcome.status, 0) << command << '\n' << outcome.err;
    return outcome.out;
  }

  const std::string language_model =
      "model: llama, layers: 1, embedding: 8, heads: 2, feed_forward: 8, vocab: 9, length: 4, batch: 2";
};

TEST_F(Named, EveryCommandShowsTheNameWithWhatVaries) {
  sweep("name: ranker, nodes: [4, 5], batch: 1");
  for (const char* command :
       {"plan sweep.yaml", "run sweep.yaml -o a.csv", "run sweep.yaml -o b.csv --shard 1/2",
        "show a.csv --where nodes=5", "compare a.csv b.csv", "compare a.csv b.csv --format markdown",
        "profile sweep.yaml -o ops.csv", "show ops.csv",
        "plan sweep.yaml --case ranker/nodes=5/batch=1/train",
        "plan sweep.yaml --case fc/layers=1/nodes=5/input=3/output=2/batch=1"}) {
    EXPECT_THAT(output(fmt::format("dnnsweep {}", command)),
                AllOf(ContainsRegex("ranker/nodes=[45]/batch=1/train"), Not(HasSubstr("input="))))
        << command;
  }
  EXPECT_THAT(output("dnnsweep plan sweep.yaml -o -"), ContainsRegex(",name\nfc/layers=1/[^\n]*,ranker\n"));
}

TEST_F(Named, TheNameSurvivesShardsAndResumingAndKeepsNoRowsApart) {
  sweep("nodes: 4, batch: [1, 2, 3]");
  output("dnnsweep run sweep.yaml -o plain.csv");
  sweep("name: ranker, nodes: 4, batch: [1, 2, 3]");
  output(
      "for i in 0 1; do dnnsweep run sweep.yaml --shard $i/2 -o $i.csv; done; dnnsweep merge 0.csv 1.csv -o "
      "out.csv");
  sweep("name: renamed, nodes: 4, batch: [1, 2, 3, 4]");
  output("cp out.csv merged.csv; dnnsweep run sweep.yaml -o out.csv --resume");
  std::vector<std::string> names;
  for (const Row& row : rows()) names.push_back(row.spec.name);
  EXPECT_THAT(names, ElementsAre("ranker", "ranker", "ranker", "renamed"));
  for (const char* files : {"plain.csv merged.csv", "merged.csv plain.csv"}) {
    EXPECT_THAT(output(fmt::format("dnnsweep compare {} --gate --where name=ranker", files)),
                AllOf(HasSubstr("ranker/batch=3/train"), HasSubstr("over 3 cases")));
  }
}

TEST_F(Named, TheNameStaysTextAndASharedFileHidesAPathInIt) {
  sweep(R"(name: '=1+1, "b" <i>|', nodes: 4, batch: 1)");
  output(command(""));
  EXPECT_THAT(scratch.read("out.csv"), HasSubstr(R"(,"'=1+1, ""b"" <i>|",)"));
  EXPECT_EQ(rows().at(0).spec.name, R"(=1+1, "b" <i>|)");
  EXPECT_THAT(output("dnnsweep show out.csv -o out.md; cat out.md"), HasSubstr(R"(\<i>\|)"));

  sweep("name: C++, nodes: 4, batch: 1");
  EXPECT_THAT(output("dnnsweep run sweep.yaml -o c.csv -q; dnnsweep compare out.csv c.csv --format markdown"),
              HasSubstr("| C++/batch=1/train |"));

  sweep("name: /home/ada/net, nodes: 4, batch: 1");
  output(
      "dnnsweep run sweep.yaml -o a.csv; dnnsweep run sweep.yaml -o b.csv; dnnsweep report a.csv -o "
      "page.html;"
      "dnnsweep show a.csv -o a.md; dnnsweep compare a.csv b.csv -o b.md; dnnsweep compare a.csv b.csv -o "
      "b.xml");
  for (const char* file : {"page.html", "a.md", "b.md", "b.xml"})
    EXPECT_EQ(scratch.read(file).find("/home/ada"), std::string::npos) << file;
}

TEST_F(Named, AGraphIsShownByItsFile) {
  output(
      "for n in 4 5; do dnnsweep graph --case fc/layers=1/nodes=$n/input=3/output=2/batch=1 -o n$n.json; "
      "done");
  sweep("file: [n4.json, n5.json]", "model: graph");
  EXPECT_THAT(output(command("")), AllOf(HasSubstr("n4.json/batch=1/train"), Not(HasSubstr("digest"))));
  EXPECT_THAT(output("dnnsweep show out.csv --columns case,backend,status,step_ms,graph_file -o nameless.csv;"
                     "dnnsweep show nameless.csv"),
              AllOf(HasSubstr("n5.json/batch=1/train"), Not(HasSubstr("digest"))));
  sweep("file: [n4.json, n5.json], name: mine", "model: graph");
  EXPECT_THAT(output("dnnsweep plan sweep.yaml"), HasSubstr("mine (n5.json)/batch=1/train"));
}

TEST_F(Named, ImportTakesNamesAndDenseModelsBesideMixtures) {
  scratch.write("theirs.csv", "title,x,k,ms\ndense,0,,1\nsparse,4,2,2\n");
  output(
      "dnnsweep import theirs.csv --platform p -o out.csv --column name=title --column experts=x "
      "--column active_experts=k --column step_ms=ms $(printf -- '--set %s ' model=llama layers=1 "
      "embedding=8 "
      "heads=2 feed_forward=8 vocab=9 length=4 batch=1)");
  EXPECT_EQ(output("dnnsweep show out.csv --columns name,experts,active_experts -o -"),
            "name,experts,active_experts\ndense,0,\nsparse,4,2\n");
}

TEST_F(Named, RunShowsTokensForALanguageModel) {
  sweep("mode: prefill", language_model);
  const std::string table = output(command("", "FAKE_STEP_MS=10"));
  EXPECT_THAT(table, AllOf(HasSubstr("tokens/s"), HasSubstr(" 800 "), Not(HasSubstr("examples/s"))));
}

TEST_F(Named, ADenseModelHasNoExpertsInTestsAndJoins) {
  sweep("name: m, experts: [0, 4, 8], active_experts: 2", language_model);
  output(command(""));
  EXPECT_EQ(
      output(
          "dnnsweep show out.csv --where 'experts<8' --sort experts --columns experts,active_experts -o -"),
      "experts,active_experts\n0,\n4,2\n");
  for (const char* sides : {"--base experts=0 --new experts=8", "--base experts=4 --new experts=8"})
    EXPECT_THAT(output(fmt::format("dnnsweep compare out.csv {}", sides)), HasSubstr("over 1 case")) << sides;
}

}  // namespace
}  // namespace dnnsweep::testing
