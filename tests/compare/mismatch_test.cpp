// A backend that computes something else cannot pass for a faster one.
#include "tests/compare/command_fixture.hpp"
#include "tests/support/onednn.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

using Mismatch = CompareCommand;

TEST_F(Mismatch, IsFoundInOneDnnWithoutSomeLayersOrWithoutTheBackwardPass) {
  SKIP_WITHOUT_ONEDNN();
  const std::string sweep = "--set layers=6 --set nodes=32 --set batch=8 --set rounds=1 --backend onednn=" +
                            shell_word(source_dir() / "tests/compare/wrong_worker.py");
  measure("sound.csv", "OMIT=nothing", sweep);
  for (const auto& [omitted, evidence] :
       {std::pair("layers", "checksum [0-9.]+ apart"), std::pair("backward", "grad_norm 0 against")}) {
    measure("wrong.csv", fmt::format("OMIT={}", omitted), sweep + " --overwrite");
    EXPECT_THAT(expect(1, "dnnsweep compare sound.csv wrong.csv --gate"),
                AllOf(HasSubstr("Verdicts: 1 mismatch."), ContainsRegex(evidence)));
  }
}

TEST_F(Mismatch, IsFoundInEightBitsWithoutSomeLayersOrIsNotedWhereTheLogitsStayRelated) {
  SKIP_WITHOUT_ONEDNN();
  const std::string sweep =
      "--set layers=16 --set nodes=[64,512] --set batch=8 --set rounds=1 --set mode=infer --set "
      "precision=int8 --backend onednn=" +
      shell_word(source_dir() / "tests/compare/wrong_worker.py");
  measure("sound.csv", "OMIT=nothing", sweep);
  measure("wrong.csv", "OMIT=layers", sweep);
  EXPECT_THAT(expect(1, "dnnsweep compare sound.csv wrong.csv --gate"),
              AllOf(ContainsRegex("mismatch [^\n]*nodes=512"),
                    ContainsRegex("nodes=64[^\n]*checksum 0\\.[0-9]+ apart")));
}

TEST_F(Mismatch, FailsWhateverIsAllowedAndStaysOutOfTheMean) {
  measure("a.csv", "FAKE_CHECKSUM=1", "--set precision=bf16");
  measure("b.csv", "FAKE_CHECKSUM=1.1 FAKE_CHECKSUM_4=2 FAKE_STEP_MS_4=0.1", "--set precision=bf16");
  folder_.write("allow.txt", "*\n");
  EXPECT_THAT(expect(1, "dnnsweep compare a.csv b.csv --gate --allow allow.txt --threshold 99%"),
              AllOf(HasSubstr("Verdicts: 2 same, 1 mismatch."), HasSubstr("over 2 cases: 1.000"),
                    Not(HasSubstr("nverified"))));
}

TEST_F(Mismatch, IsFoundAgainstAnyRunOfTheBaseline) {
  measure("with.csv", "FAKE_CHECKSUM=1");
  measure("without.csv");
  measure("wrong.csv", "FAKE_CHECKSUM=2");
  EXPECT_THAT(expect(1, "dnnsweep compare with.csv without.csv wrong.csv --gate"),
              AllOf(HasSubstr("3 mismatch"), HasSubstr("BASE's run "), Not(HasSubstr("nverified"))));
}

TEST_F(Mismatch, SaysOnceThatAChecksumWasLacking) {
  measure("with.csv", "FAKE_CHECKSUM=1");
  measure("without.csv");
  EXPECT_THAT(expect(0, "dnnsweep compare without.csv with.csv --gate"),
              HasSubstr("Unverified: 3 cases, in which a side has no checksum"));
  EXPECT_EQ(expect(0, "dnnsweep compare without.csv with.csv | grep -c checksum"), "1\n");
}

TEST_F(Mismatch, IsFoundInTheRoundsThatAreMeasuredAgain) {
  measure("a.csv", "FAKE_CHECKSUM=1");
  measure("b.csv", "FAKE_CHECKSUM=1 FAKE_STEP_MS_4=1.5");
  const std::string gate =
      " dnnsweep compare a.csv b.csv --gate --remeasure --patience 0 --rounds 3 --backend fake=fake-worker";
  expect(0, "FAKE_CHECKSUM=1" + gate);
  EXPECT_THAT(expect(1, "FAKE_CHECKSUM=1 FAKE_CHECKSUM_4=2 FAKE_STEP_MS_4=0.5" + gate),
              AllOf(HasSubstr("2 same, 1 mismatch"), HasSubstr("NEW when re-measured: checksum")));
}

}  // namespace
}  // namespace dnnsweep::testing
