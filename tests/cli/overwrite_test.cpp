// Without --overwrite, a command replaces only an earlier output of its own that needs no measuring.
#include "tests/support/fake_sweep.hpp"

namespace dnnsweep::testing {
namespace {

constexpr const char* graph = "graph --case fc/layers=1/nodes=8/input=8/output=4/batch=";
constexpr const char* import = "import theirs.csv --set model=resnet50 --column batch=bs --column step_ms=ms";

/// A command that measures nothing, up to the name of its output, in two forms that write other text.
struct Writer {
  std::string first, second;

  std::string command() const { return first.substr(0, first.find(' ')); }
};

std::vector<Writer> writers() {
  std::vector<Writer> all{
      {"plan sweep.yaml -o", "plan sweep.yaml --set batch=9 -o"},
      {"show a.csv --top 1 -o", "show a.csv --where batch=3 -o"},
      {"show a.csv --columns batch,step_ms -o", "show b.csv --columns batch,step_ms -o"},
      {"show a.csv --columns step_ms -o", "show a.csv --columns case,host -o"},
      {"show p.csv --columns kernel -o", "show p.csv --columns time_ms -o"},
      {"compare a.csv b.csv --base-json", "compare b.csv a.csv --base-json"},
      {"calibrate --from a.csv b.csv -o", "calibrate --threshold 0.01% --from a.csv b.csv -o"},
      {"report a.csv -o", "report b.csv -o"},
      {"report a.csv -o /dev/null --weights", "report a.csv b.csv -o /dev/null --weights"},
      {fmt::format("{} --platform x -o", import), fmt::format("{} --platform y -o", import)},
      {fmt::format("{}1 -o", graph), fmt::format("{}2 -o", graph)}};
  const auto add_comparison = [&](const char* files, const char* format) {
    all.push_back({fmt::format("compare {} --format {} -o", files, format), "compare b.csv a.csv -o"});
  };
  for (const char* format : {"table", "csv", "markdown"}) {
    for (const char* files : {"a.csv b.csv", "--fleet a.csv b.csv", "p.csv q.csv", "p.csv p.csv"})
      add_comparison(files, format);
  }
  add_comparison("a.csv b.csv", "junit");
  return all;
}

class Overwrite : public FakeSweep {
 protected:
  Overwrite() {
    scratch.write("theirs.csv", "bs,ms\n1,2.5\n");
    scratch.write("p.csv",
                  "case,backend,step_ms,node,direction,kernel,time_ms\nresnet50/batch=1,x,9,n,forward,k,5\n");
    const Outcome made = scratch.run(
        "sed s/,5$/,7/ p.csv >q.csv && dnnsweep run sweep.yaml -o a.csv && FAKE_STEP_MS=2 dnnsweep run "
        "sweep.yaml -o b.csv");
    EXPECT_EQ(made.status, 0) << made.err;
  }

  void expect_written(const std::string& command, const std::string& options = "") const {
    const Outcome outcome = scratch.run(fmt::format("dnnsweep {} target {}", command, options));
    EXPECT_EQ(outcome.status, 0) << command << '\n' << outcome.err;
  }

  void expect_refused(const std::string& command, const std::string& content) const {
    scratch.write("target", content);
    const Outcome outcome = scratch.run(fmt::format("dnnsweep {} target", command));
    EXPECT_EQ(outcome.status, 2) << command << '\n' << content.substr(0, 100);
    EXPECT_THAT(outcome.err, HasSubstr("--overwrite")) << command;
    EXPECT_TRUE(scratch.read("target") == content) << command;
  }

  std::string output_of(const std::string& command) const {
    std::filesystem::remove(scratch.path() / "target");
    expect_written(command);
    return scratch.read("target");
  }
};

TEST_F(Overwrite, ACommandReplacesItsOwnOutput) {
  for (const auto& [first, second] : writers()) {
    SCOPED_TRACE(first);
    const std::string before = output_of(first);
    expect_written(second);
    EXPECT_TRUE(scratch.read("target") != before);
  }
}

TEST_F(Overwrite, NoCommandReplacesAnythingElseUnasked) {
  // By the command that may replace it.
  std::multimap<std::string, std::string> files{{"", scratch.read("sweep.yaml")},
                                                {"", "model,batch,step_ms\nmine,1,2\n"},
                                                {"", scratch.read("q.csv")},
                                                {"", output_of("calibrate sweep.yaml --runs 2 -o")},
                                                {"", output_of("run sweep.yaml --tag a=b -o")}};
  std::map<std::string, std::string> commands;
  for (const Writer& writer : writers()) {
    if (commands.try_emplace(writer.command(), writer.first).second)
      files.emplace(writer.command(), output_of(writer.first));
  }
  for (const char* command : {"run sweep.yaml -o", "merge b.csv -o"}) commands[command] = command;
  for (const auto& [owner, content] : files) expect_refused("profile sweep.yaml -o", content);
  for (const auto& [name, command] : commands) {
    for (const auto& [owner, content] : files) {
      if (owner != name) expect_refused(command, content);
    }
    scratch.write("target", "notes\n");
    expect_written(command, "--overwrite");
    EXPECT_TRUE(scratch.read("target") != "notes\n") << command;
  }
}

TEST_F(Overwrite, AnOutputThatHoldsMoreThanTheInputsIsKept) {
  std::string edited = output_of(fmt::format("{}1 -o", graph));
  edited.replace(edited.find("relu"), 4, "gelu");
  expect_refused(fmt::format("{}1 -o", graph), edited);
  expect_refused("show a.csv --top 1 -o", scratch.read("a.csv"));
  expect_refused("show a.csv --top 1 -o", output_of("show b.csv --top 1 -o"));
  expect_refused("calibrate sweep.yaml --runs 2 -o", output_of("calibrate sweep.yaml --runs 2 -o"));
}

TEST_F(Overwrite, ADescriptorIsAppendedTo) {
  scratch.write("log", "earlier\n");
  EXPECT_EQ(scratch.run("dnnsweep show a.csv --top 1 --columns backend -o /dev/fd/5 5>>log").status, 0);
  EXPECT_EQ(scratch.read("log"), "earlier\nbackend\nfake\n");
}

TEST_F(Overwrite, AFolderOfDataKeepsAMeasuredProfile) {
  ASSERT_EQ(
      scratch.run("dnnsweep report a.csv p.csv --data out && dnnsweep report b.csv q.csv --data out").status,
      0);
  const std::string measured = scratch.read("q.csv");
  scratch.write("out/operations.csv", measured);
  const std::string cases = scratch.read("out/cases.csv");
  EXPECT_EQ(scratch.run("dnnsweep report a.csv p.csv --data out").status, 2);
  EXPECT_EQ(scratch.read("out/operations.csv") + scratch.read("out/cases.csv"), measured + cases);
  EXPECT_EQ(scratch.run("dnnsweep report a.csv p.csv --data out --overwrite").status, 0);
}

}  // namespace
}  // namespace dnnsweep::testing
