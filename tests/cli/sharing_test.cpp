// The outputs that are made to be shared hold nothing private.
#include "tests/support/fake_sweep.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::AllOf;

/// Two files called run.csv. Their environments differ in a private value, and the second has a real crash.
class Sharing : public FakeSweep {
 protected:
  Sharing() {
    wrap_worker("echo ANNSMITH words >&2");
    for (const char* folder : {"ANNSMITH-1", "ANNSMITH-2"}) {
      scratch.run(fmt::format("mkdir {}", folder));
      run("--overwrite --backend fake=./worker", files.empty() ? "" : "FAKE_FAULT_3=crash");
      std::vector<Row> all = rows();
      for (Row& row : all) {
        row.environment = fmt::format("LD_PRELOAD=/{0}/libomp.so;OMP_A={0};OMP_B={1}", folder,
                                      files.empty() ? "AVX2" : "4");
        row.library = fmt::format("fake from /{}/libfake.so", folder);
        row.graph_file = "/ANNSMITH/graph.json";
      }
      files += ' ' + shell_word(scratch.write(fmt::format("{}/run.csv", folder), format_results(all)));
    }
  }

  std::string shared(const std::string& command, const std::string& options) const {
    const Outcome outcome = scratch.run(fmt::format("dnnsweep {}{} {}", command, files, options));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.out.find("ANNSMITH"), std::string::npos) << command << ' ' << options;
    return outcome.out;
  }

  std::string files;
};

TEST_F(Sharing, TheReportAndItsData) {
  ASSERT_THAT(scratch.read("ANNSMITH-2/run.csv"), HasSubstr("ANNSMITH words"));
  const std::string text = shared("report", "-o - --data out --split file && cat out/*");
  for (const char* kept :
       {"run.csv (1), run.csv (2)", "2 platforms", "libomp.so", "libfake.so", "OMP_B=AVX2", "died of signal"})
    EXPECT_NE(text.find(kept), std::string::npos) << kept;
}

TEST_F(Sharing, AComparison) {
  const std::string allow = "--allow " + shell_word(scratch.write("ANNSMITH-1/allow.txt", "nothing\n"));
  for (const char* format : {"markdown", "junit"}) {
    EXPECT_THAT(shared("compare", fmt::format("{} --format {}", allow, format)),
                AllOf(HasSubstr("OMP_A=hidden-2;OMP_B=AVX2"), HasSubstr("OMP_A=hidden-5;OMP_B=4"),
                      HasSubstr("libomp.so"), HasSubstr("died of signal"), HasSubstr("allow.txt:1")));
  }
  shared("compare", "--format benchmark");
  EXPECT_THAT(shared("compare", "--fleet --format markdown"),
              AllOf(HasSubstr("run.csv (1)"), HasSubstr("run.csv (2)")));
  EXPECT_THAT(scratch.run("dnnsweep compare" + files).out, HasSubstr("ANNSMITH words"));
}

TEST_F(Sharing, AComparisonOfProfiles) {
  files = " p.csv q.csv";
  for (const char* name : {"p", "q"}) {
    scratch.write(fmt::format("{}.csv", name),
                  fmt::format("case,backend,step_ms,direction,kernel,time_ms,library\n"
                              "resnet50/batch=1,x,9,forward,/ANNSMITH/{}.py,5,/ANNSMITH/lib.so\n",
                              name));
  }
  EXPECT_THAT(shared("compare", "--format markdown"), HasSubstr("/q.py"));
  shared("report", "-o - --data out && cat out/*");
}

}  // namespace
}  // namespace dnnsweep::testing
