// compare, calibrate and the trial script, run on the fake worker.
#include <nlohmann/json.hpp>

#include "tests/compare/command_fixture.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

TEST_F(CompareCommand, ExitsWithOneOnlyAsAGate) {
  measure("a.csv");
  measure("b.csv");
  measure("slow.csv", "FAKE_STEP_MS_4=1.25 FAKE_ISA=avx2");
  EXPECT_THAT(expect(0, "dnnsweep compare a.csv b.csv --strict"), HasSubstr("Verdicts: 3 same."));
  EXPECT_THAT(expect(0, "dnnsweep compare a.csv slow.csv"),
              AllOf(ContainsRegex("slower +0.800 .*batch=4"), HasSubstr("isa: fake -> avx2")));
  expect(1, "dnnsweep compare a.csv b.csv slow.csv --gate");
  expect(0, "dnnsweep compare a.csv slow.csv --gate --threshold 30%");
  folder_.write("allow.txt",
                "\xEF\xBB\xBF# known\r\nfc/layers=1/nodes=8/input=8/output=8/batch=4/train  30% # why\r\n");
  expect(0, "dnnsweep compare a.csv slow.csv --gate --allow allow.txt");
  expect(0, "dnnsweep compare a.csv slow.csv --gate --where batch!=4");
  measure("other.csv", "", "--set nodes=16");
  EXPECT_THAT(expect(1, "dnnsweep compare a.csv other.csv --gate"), HasSubstr("No case in common"));
}

TEST_F(CompareCommand, AllowsALabelWithSpacesAndBrackets) {
  measure("a.csv");
  measure("slow.csv", "FAKE_STEP_MS_4=1.25", "--set 'defaults.name=my net[1]'");
  for (const auto& [limit, status] : {std::pair{"", 0}, {"30%", 0}, {"10 %", 1}}) {
    folder_.write("allow.txt", fmt::format("my net[1]/batch=4/train {}\n", limit));
    expect(status, "dnnsweep compare a.csv slow.csv --gate --allow allow.txt");
  }
}

TEST_F(CompareCommand, WritesEachFormatByItsExtension) {
  measure("a.csv");
  measure("b.csv", "FAKE_STEP_MS_4=2 FAKE_FAULT_8=crash");
  expect(1, "dnnsweep compare a.csv b.csv --gate -o o.csv -o o.md -o o.xml -o o.json --base-json base.json");
  EXPECT_THAT(folder_.read("o.csv"), AllOf(StartsWith("case,speedup,verdict,"),
                                           HasSubstr("seed=42,0.5,slower,"), HasSubstr(",,failed,")));
  EXPECT_THAT(folder_.read("o.md"), HasSubstr("\n| slower | 0.500 "));
  EXPECT_THAT(folder_.read("o.xml"), HasSubstr(R"(tests="3" failures="2")"));
  const auto rounds = nlohmann::json::parse(folder_.read("o.json")).at("benchmarks");
  ASSERT_EQ(rounds.size(), 6);  // none of the case that crashed
  for (const auto& round : rounds) {
    EXPECT_EQ(round.at("time_unit"), "ms");
    EXPECT_EQ(round.at("real_time"), round.at("name").dump().find("batch=4") == std::string::npos ? 1 : 2);
  }
  EXPECT_EQ(nlohmann::json::parse(folder_.read("base.json")).at("benchmarks").size(), 6);
  EXPECT_EQ(expect(0, "dnnsweep compare a.csv b.csv --format markdown"), folder_.read("o.md"));
  EXPECT_EQ(expect(0, "dnnsweep compare a.csv b.csv -o -"), folder_.read("o.csv"));
}

TEST_F(CompareCommand, WritesJsonOfOnlyTheCasesTimedForTheSameWorkOnBothSides) {
  measure("a.csv", "FAKE_FAULT_2=crash", "--set 'batch=[2,4,8,16,32]'");
  measure("b.csv", "FAKE_FAULT_4=crash FAKE_LOSS_16=3", "--set 'batch=[2,4,8,16,64]'");
  expect(0, "dnnsweep compare a.csv b.csv -o new.json --base-json base.json");
  for (const char* file : {"new.json", "base.json"}) {
    const auto rounds = nlohmann::json::parse(folder_.read(file)).at("benchmarks");
    EXPECT_EQ(rounds.size(), 3) << file;
    for (const auto& round : rounds) EXPECT_THAT(round.at("name").dump(), HasSubstr("/batch=8/"));
  }
}

TEST_F(CompareCommand, SelectsSidesWithinOneFile) {
  write_worker("slow.sh", "FAKE_STEP_MS=1.06 FAKE_DEVICE='Other CPU'");
  const std::string builds = "--backend old=fake-worker --backend new=./slow.sh";
  measure("both.csv", "", builds);
  EXPECT_THAT(expect(1, "dnnsweep compare both.csv --base old --new new --gate"), HasSubstr("3 slower"));
  EXPECT_THAT(expect(0, "dnnsweep compare both.csv --base device=other --new device=fake"),
              HasSubstr("3 faster"));
  EXPECT_THAT(expect(0, "dnnsweep compare both.csv both.csv"),
              AllOf(HasSubstr("6 same"), HasSubstr("/backend=new")));
  EXPECT_THAT(
      expect(1, "dnnsweep compare both.csv --base old --new new --gate --remeasure --patience 0 " + builds),
      HasSubstr("re-measured in"));
  measure("two.csv", "", "--set 'precision=[fp32,bf16]'");
  EXPECT_THAT(expect(0, "dnnsweep compare two.csv --base precision=fp32 --new precision=bf16"),
              HasSubstr("3 same"));
}

TEST_F(CompareCommand, RemeasuresOnlyWhereTheFileWasMeasured) {
  const std::string six_cases = "--set 'batch=[2,4,8,16,32,64]'";
  measure("a.csv", "", six_cases);
  measure("b.csv", "FAKE_STEP_MS_4=1.3 FAKE_STEP_MS_8=1.02", six_cases);
  const std::string gate =
      "dnnsweep compare a.csv b.csv --gate --remeasure --patience 0 --rounds 6 --backend fake=fake-worker";
  EXPECT_THAT(expect(0, "FAKE_LOG=log " + gate), HasSubstr("re-measured in 3 rounds"));
  EXPECT_THAT(folder_.read("log"), AllOf(HasSubstr(R"("batch":4)"), Not(HasSubstr(R"("batch":8)"))));
  EXPECT_THAT(expect(1, "FAKE_STEP_MS_4=1.3 " + gate), HasSubstr("re-measured in 6 rounds"));
  EXPECT_THAT(expect(2, "FAKE_LIBRARY=other " + gate),
              HasSubstr("library is other here, but fake 1.0 in the file"));
}

TEST_F(CompareCommand, InterleavesTheBaselinesBuildAndGoesOnWithoutOneThatIsUnusable) {
  write_worker("slow.sh", "FAKE_STEP_MS=1.2");
  write_worker("other.sh", "FAKE_LIBRARY=other");
  write_worker("crash.sh", "FAKE_FAULT_4=crash");
  write_worker("broken.sh", "exit 1;");
  measure("a.csv");
  measure("b.csv", "FAKE_STEP_MS=1.2");
  // So much drift would excuse every case, were it not for BASE's build.
  const std::string gate =
      "dnnsweep compare a.csv b.csv --gate --remeasure --patience 0 --rounds 3 --drift 25% "
      "--backend fake=./slow.sh --base-backend fake=";
  EXPECT_THAT(
      expect(1, gate + "fake-worker"),
      AllOf(HasSubstr("3 slower"), HasSubstr("interleaved with BASE's"), Not(HasSubstr("has slowed"))));
  // What slows both builds passes, but not in silence.
  EXPECT_THAT(expect(0, gate + "./slow.sh"),
              AllOf(HasSubstr("3 same"), HasSubstr("mean speedup of 0.833 over its own rows")));
  EXPECT_THAT(expect(1, gate + "./crash.sh"), AllOf(HasSubstr("2 slower"), HasSubstr("left out: crashed")));
  EXPECT_THAT(expect(0, gate + "./other.sh"),
              AllOf(HasSubstr("left out: its instruction set, library"), HasSubstr("3 inconclusive")));
  EXPECT_THAT(expect(0, gate + "./broken.sh"), HasSubstr("during 'describe' the worker exited"));
}

TEST_F(CompareCommand, TakesLongSamplesOnlyForPairedRounds) {
  write_worker("slow.sh", "FAKE_LOG=log FAKE_STEP_MS=2");
  measure("a.csv");
  measure("b.csv", "FAKE_STEP_MS=2");
  const std::string gate =
      "dnnsweep compare a.csv b.csv --gate --remeasure --patience 0 --rounds 3 --backend fake=./slow.sh";
  const std::string fifty_ms = R"("steps":25)";
  expect(1, gate);
  EXPECT_THAT(folder_.read("log"), Not(HasSubstr(fifty_ms)));
  expect(1, gate + " --base-backend fake=fake-worker");
  EXPECT_THAT(folder_.read("log"), HasSubstr(fifty_ms));
}

TEST_F(CompareCommand, RefusesBadUsageAndLosesNoResults) {
  measure("a.csv");
  measure("b.csv");
  const std::string before = folder_.read("b.csv");
  folder_.write("allow.txt", "\nfc/* lots\n");
  folder_.write("known.txt", "fc/*\n");
  for (const auto& [options, cause] : std::map<std::string, std::string>{
           {"a.csv", "name a second file"},
           {"a.csv none.csv", "none.csv"},
           {"a.csv b.csv a.csv", "given twice"},
           {"a.csv b.csv -o b.csv", "b.csv"},
           {"a.csv a.csv -o b.csv", "b.csv"},
           {"a.csv b.csv --threshold 5", "a percentage such as 5%"},
           {"a.csv b.csv --ignore colour", "cannot ignore 'colour'"},
           {"a.csv b.csv --base threads=7", "no row has threads '7', only '1'"},
           {"a.csv b.csv --allow allow.txt", "allow.txt:2"},
           {"a.csv b.csv --allow known.txt -o known.txt", "known.txt"},
           {"a.csv b.csv --rounds 6", "--remeasure"},
           {"a.csv b.csv --remeasure --base-backend fake", "expected LABEL=PATH"},
           {"a.csv b.csv --remeasure --base-backend fake=./none", "not a program"},
           {"a.csv b.csv --remeasure --base-backend old=fake-worker", "NEW has no backend 'old'"},
           {"a.csv b.csv --remeasure --base-backend fake=fake-worker --base-backend fake=fake-worker",
            "twice"},
       }) {
    EXPECT_THAT(expect(2, "dnnsweep compare " + options), HasSubstr(cause));
  }
  EXPECT_EQ(folder_.read("b.csv"), before);
}

TEST_F(CompareCommand, CalibratesByMeasuringOrFromFiles) {
  EXPECT_THAT(expect(0, "dnnsweep calibrate sweep.yaml --runs 2 -o noise.csv"),
              AllOf(HasSubstr("a threshold of 5.0% needs 2 rounds"), HasSubstr("0 false alarms in 2")));
  EXPECT_THAT(folder_.read("noise.csv"), StartsWith("case,platform,round_noise,"));
  measure("a.csv");
  measure("b.csv", "FAKE_STEP_MS=1.5");
  EXPECT_THAT(expect(0, "dnnsweep calibrate --from a.csv b.csv"), HasSubstr("out of reach for 3 cases"));
  EXPECT_THAT(expect(2, "dnnsweep calibrate sweep.yaml --set rounds=1"), HasSubstr("two rounds"));
  EXPECT_THAT(expect(2, "dnnsweep calibrate sweep.yaml -o sweep.yaml"), HasSubstr("sweep.yaml"));
}

TEST_F(CompareCommand, TrialScriptCountsCatchesAndMisses) {
  const std::string trial = script("experiments/gate-trial.sh") +
                            " --config sweep.yaml --worker fake-worker --nights 6 --slowed 1 ";
  const std::string quick = " --patience 0 --rounds 3";
  EXPECT_THAT(expect(0, trial + "met" + quick), AllOf(HasSubstr("| 0 in 6 |"), HasSubstr("| 1 of 1 |")));
  // The fake worker is no slower for having AVX2 alone, and a threshold of 50% is blind to 20%.
  EXPECT_THAT(expect(1, "FAKE_ISA=avx512 " + trial + "missed --threshold 50%" + quick),
              AllOf(HasSubstr("| 0 of 1 |"), HasSubstr("| missed |")));
}

}  // namespace
}  // namespace dnnsweep::testing
