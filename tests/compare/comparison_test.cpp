// Verdicts on synthetic rows.
#include "suite/compare/comparison.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "suite/compare/formats.hpp"
#include "suite/compare/provenance.hpp"
#include "suite/io/input_error.hpp"
#include "tests/compare/synthetic_rows.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

TEST(Verdict, NeedsAnEffectAboveTheThreshold) {
  const Judged judged(steady_run(), steady_run({8, 10.4, 12.5}));
  EXPECT_EQ(judged[1].verdict, Verdict::faster);
  EXPECT_EQ(judged[2].verdict, Verdict::same);
  EXPECT_EQ(judged[3].verdict, Verdict::slower);
  EXPECT_NEAR(*judged[3].speedup, 0.8, 1e-9);
  EXPECT_NEAR(*judged[3].new_value, 12.5 / 4, 1e-9);
  EXPECT_LT(judged[3].interval->low, 0.8);
  EXPECT_GT(judged[3].interval->high, 0.8);
  EXPECT_EQ(&judged.findings.front(), &judged[3]);
  EXPECT_EQ(&judged.findings.back(), &judged[1]);
  EXPECT_NEAR(judged.mean->ratio, std::pow(1 / 1.04, 1.0 / 8), 1e-9);
  EXPECT_FALSE(judged.passes_gate());
  EXPECT_EQ(Judged(steady_run(), steady_run({10.4}), {.threshold = 0.02})[1].verdict, Verdict::slower);
  EXPECT_TRUE(Judged(steady_run(), steady_run({12.5}), {.threshold = 0.3}).passes_gate());
}

TEST(Verdict, NeedsSignificanceAndOnlyStrictFailsWithoutIt) {
  const RunRows baseline{timed(1, {10, 12, 15})};
  const RunRows candidate{timed(1, {11.5, 13, 16})};
  EXPECT_EQ(Judged(baseline, candidate)[1].verdict, Verdict::inconclusive);
  EXPECT_EQ(gate_line(Judged(baseline, candidate)), "The gate passed, but left 1 case inconclusive.");
  EXPECT_FALSE(Judged(baseline, candidate, {.strict = true}).passes_gate());
}

TEST(Verdict, CorrectsForTheNumberOfCases) {
  EXPECT_NEAR(critical_value(1), 4.303, 1e-3);  // Student's t at 97.5%, with 2 degrees of freedom
  EXPECT_NEAR(critical_value(5), 3.169, 1e-3);  // and at 99.5%, with 10
  const auto among = [](int cases) {
    RunRows baseline;
    for (int layers = 1; layers <= cases; ++layers) baseline.push_back(timed(layers, {10, 10.1, 10.2}));
    RunRows candidate = baseline;
    candidate[0] = timed(1, {10.6, 10.706, 10.812});
    return Judged(baseline, candidate)[1].verdict;
  };
  EXPECT_EQ(among(20), Verdict::slower);
  EXPECT_EQ(among(2000), Verdict::inconclusive);
}

TEST(Verdict, CountsRoundsAndNeverSteps) {
  Row baseline = timed(1, {10});
  Row candidate = timed(1, {20});
  baseline.steps_per_sample = candidate.steps_per_sample = baseline.repeats = candidate.repeats = 10'000;
  const Judged judged({baseline}, {candidate});
  EXPECT_EQ(judged[1].verdict, Verdict::inconclusive);
  EXPECT_NEAR(*judged[1].speedup, 0.5, 1e-9);
  EXPECT_FALSE(judged[1].interval);
}

TEST(Verdict, OverlooksABurstInOneRound) {
  RunRows candidate = steady_run();
  candidate[0] = timed(1, {10.1, 10.05, 15});
  EXPECT_EQ(Judged(steady_run(), candidate)[1].verdict, Verdict::same);
}

TEST(Speedup, IsTheRatioOfTheFastestRoundsWithTheJackknifesInterval) {
  const Row baseline = timed(1, {13, 10, 10 * std::exp(0.03)}),
            candidate = timed(1, {5 * std::exp(0.04), 5, 9});
  const Judged judged({baseline}, {candidate});
  EXPECT_DOUBLE_EQ(*judged[1].speedup, 2);
  EXPECT_DOUBLE_EQ(speedup_of(baseline, candidate), 2);
  EXPECT_NEAR(std::log(judged[1].interval->high / 2), 4.303 * 0.05, 1e-4);
  EXPECT_NEAR(std::log(judged[1].interval->low / 2), -4.303 * 0.05, 1e-4);
  EXPECT_FALSE(judged[1].noisy);
}

TEST(Speedup, SaysWhenTheMediansPointTheOtherWay) {
  const Judged judged({timed(1, {1, 2, 2})}, {timed(1, {1.5, 1.5, 1.5})});
  EXPECT_DOUBLE_EQ(*judged[1].speedup, 1 / 1.5);
  EXPECT_THAT(judged[1].note, HasSubstr("the rounds were noisy"));
}

TEST(Verdict, IsNotSameBesideAWideInterval) {
  const auto verdict_with = [](double second) {
    return Judged({timed(1, {10, second, 20})}, {timed(1, {10.01, second, 20})})[1].verdict;
  };
  EXPECT_EQ(verdict_with(10.15), Verdict::same);
  EXPECT_EQ(verdict_with(10.17), Verdict::inconclusive);  // its interval passes 10%
}

TEST(Verdict, AllowsThatAWholeRunWasAsSlowAsTheOthersSlowRounds) {
  const auto run = [](const std::vector<double>& rounds) {
    RunRows rows;
    for (int layers = 1; layers <= 8; ++layers) rows.push_back(timed(layers, rounds));
    return rows;
  };
  RunRows two_modes = run({10, 10, 10, 14, 14}), slow = run({13.9, 13.9, 13.9, 14, 14});
  EXPECT_EQ(Judged(two_modes, slow).count(Verdict::inconclusive), 8);
  EXPECT_EQ(Judged(slow, two_modes).count(Verdict::inconclusive), 8);
  EXPECT_EQ(Judged(two_modes, slow, {.drift = 0}).count(Verdict::slower), 8);
  EXPECT_EQ(Judged(two_modes, run({15, 15, 15, 15, 15})).count(Verdict::slower), 8);
  EXPECT_EQ(Judged(steady_run(), slow, {.drift = 0.5}).count(Verdict::inconclusive), 8);

  RunRows one_slow = two_modes;
  one_slow[0] = slow[0];
  EXPECT_EQ(Judged(two_modes, one_slow)[1].verdict, Verdict::slower);
  for (std::size_t i = 0; i < slow.size(); ++i) two_modes[i].run_id = slow[i].run_id = "one";
  EXPECT_EQ(Judged(two_modes, slow).count(Verdict::slower), 8);
}

TEST(Mean, HasAVerdictWhereNoCaseHas) {
  RunRows baseline, candidate;
  for (int layers = 1; layers <= 18; ++layers) {
    baseline.push_back(timed(layers, {10, 12, 14}));
    candidate.push_back(timed(layers, {layers % 2 == 0 ? 11.0 : 12.0, 14, 16}));
  }
  const Judged judged(baseline, candidate);
  EXPECT_EQ(judged.count(Verdict::inconclusive), 18);
  EXPECT_EQ(judged.mean->verdict, Verdict::slower);
  // The logarithms lie 0.0435 from their mean, and Student's t is 2.110 for 17 degrees of freedom.
  EXPECT_NEAR(std::log(judged.mean->interval->high / judged.mean->ratio), 2.110 * 0.0435 / std::sqrt(17),
              1e-4);
  EXPECT_THAT(summary_lines(judged), Contains(HasSubstr("0.870 (0.851 to 0.890), slower")));
}

TEST(Mean, OfFewPreciseCasesIsPreciseHoweverTheyDiffer) {
  const Judged judged({steady(1, 10), steady(2, 10)}, {steady(1, 5), steady(2, 1.25)});
  EXPECT_NEAR(judged.mean->interval->low, 4, 0.1);
  EXPECT_EQ(judged.mean->verdict, Verdict::faster);
}

TEST(Verdict, TakesTheNoiseFromTheNightsOfABaseline) {
  std::vector<RunRows> nights;
  for (const double ms : {10.0, 8.5, 11.5, 9.0, 11.0}) nights.push_back(steady_run({ms}));
  const Judged judged(pairs_of(nights, steady_run({11, 11.2})));
  EXPECT_EQ(judged[1].verdict, Verdict::inconclusive);
  EXPECT_EQ(judged[2].verdict, Verdict::slower);
  EXPECT_DOUBLE_EQ(*judged[1].speedup, 10.0 / 11);  // against the median night
}

TEST(Verdict, IsNotBlindedByOneBadNightInTheBaseline) {
  std::vector<RunRows> nights;
  for (const double ms : {10.0, 10.1, 18.0, 10.2, 10.0}) nights.push_back(steady_run(std::vector(8, ms)));
  EXPECT_EQ(Judged(pairs_of(nights, steady_run(std::vector(8, 12.0)))).count(Verdict::slower), 8);
}

TEST(Verdict, BelievesAnEditedStepTime) {
  RunRows candidate = steady_run();
  *candidate[0].step_ms *= 2;
  const Judged judged(steady_run(), candidate);
  EXPECT_NEAR(*judged[1].speedup, 0.5, 1e-9);
  EXPECT_THAT(judged[1].note, HasSubstr("step_ms contradicts round_ms"));
}

TEST(Verdict, NotesAWorkerThatReportedTooLittleTime) {
  RunRows candidate = steady_run({1});
  candidate[0].message = "the worker reports far less time than passed on the suite's clock";
  const Judged judged(steady_run(), candidate);
  EXPECT_EQ(note_of(judged[1]), "NEW: " + candidate[0].message);
  EXPECT_EQ(note_of(judged[2]), "");
}

TEST(Verdict, OfCasesWithoutTwoTimes) {
  const RunRows baseline{steady(1, 10),
                         steady(2, 10),
                         steady(3, 10),
                         steady(4, 10),
                         ended(5, Status::out_of_memory),
                         ended(6, Status::crashed)};
  const RunRows candidate{steady(1, 10),
                          ended(3, Status::timeout),
                          ended(4, Status::unsupported),
                          ended(5, Status::out_of_memory),
                          steady(6, 10),
                          steady(7, 10),
                          ended(8, Status::diverged)};
  const Judged judged(baseline, candidate);
  EXPECT_EQ(judged[2].verdict, Verdict::missing);
  for (const int layers : {3, 4, 8}) EXPECT_EQ(judged[layers].verdict, Verdict::failed);
  for (const int layers : {2, 3, 4, 8}) EXPECT_TRUE(judged[layers].fails_gate);
  EXPECT_EQ(judged[5].verdict, Verdict::same);
  EXPECT_EQ(judged[6].verdict, Verdict::inconclusive);
  EXPECT_EQ(judged.matched, 1);
  EXPECT_THAT(judged.remarks, Contains("Only in NEW, and not judged: 1 case."));
  EXPECT_FALSE(Judged(RunRows{}, steady_run()).passes_gate());
}

TEST(Verdict, IsAMismatchForOtherWork) {
  RunRows candidate = steady_run({5, 5, 5});
  candidate[0].params = 101;
  candidate[1].step_flops = 500;
  candidate[2].loss = 2.001;
  candidate[3].loss = 2.0001;
  candidate[4].grad_norm = 1.6;
  candidate[5].loss_after = 1.7;
  const Judged judged(steady_run(), candidate);
  for (const int layers : {1, 2, 3}) EXPECT_EQ(judged[layers].verdict, Verdict::mismatch);
  for (const int layers : {4, 5, 6}) EXPECT_EQ(judged[layers].verdict, Verdict::same);
  EXPECT_THAT(judged[5].note, HasSubstr("grad_norm"));
  EXPECT_THAT(judged[6].note, HasSubstr("loss_after"));
  EXPECT_NEAR(judged.mean->ratio, 1, 1e-9);
  EXPECT_FALSE(judged.passes_gate());
}

TEST(Join, AcrossAnIgnoredKey) {
  const auto with = [](Key key, const Value& value, double ms) {
    Row row = steady(1, ms);
    row.spec.set(key, value);
    row.loss = 2.02;
    derive(row);
    return row;
  };
  const Row half = with(Key::precision, std::string_view("bf16"), 5);
  EXPECT_EQ(Judged({steady(1, 10)}, {half})[1].verdict, Verdict::missing);
  EXPECT_EQ(Judged(pairs_of({{steady(1, 10)}}, {half}, {"Precision"}))[1].verdict, Verdict::faster);
  // Twice the examples in the same time.
  const Row wide = with(Key::batch, std::int64_t{8}, 10);
  EXPECT_NEAR(*Judged(pairs_of({{steady(1, 10)}}, {wide}, {"batch"}))[1].speedup, 2, 1e-9);
  EXPECT_THAT([&] { pairs_of({{steady(1, 10), half}}, {half}, {"precision"}); },
              ThrowsMessage<InputError>(HasSubstr("are one case once keys are ignored")));
}

TEST(Join, TakesTheCandidatesNewestRun) {
  Row older = steady(1, 10), newer = steady(1, 20);
  older.run_id = older.time = "2027-01-01T00:00:00Z";
  newer.run_id = newer.time = "2027-01-02T00:00:00Z";
  for (const RunRows& candidate : {RunRows{older, newer}, RunRows{newer, older}})
    EXPECT_DOUBLE_EQ(*Judged({steady(1, 10)}, candidate)[1].speedup, 0.5);
}

TEST(Join, RefusesWhatWouldCountTwiceOrMixDevices) {
  EXPECT_THAT([] { pairs_of({{steady(1, 10), steady(1, 11)}}, steady_run()); },
              ThrowsMessage<InputError>(HasSubstr("twice from one run")));
  Row row = steady(1, 10);
  row.run_id = "copied";
  EXPECT_THAT([&] { pairs_of({{row}, {row}}, steady_run()); },
              ThrowsMessage<InputError>(HasSubstr("twice from one run")));
  row.device = "another";
  EXPECT_THAT([&] { pairs_of({steady_run(), {row}}, steady_run()); },
              ThrowsMessage<InputError>(HasSubstr("one side mixes")));
}

TEST(Provenance, NamesOnlyWhatDiffers) {
  RunRows baseline = steady_run();
  RunRows candidate = steady_run();
  for (Row& row : baseline) std::tie(row.isa, row.environment) = std::pair("avx512_core", "A=1");
  for (Row& row : candidate)
    std::tie(row.isa, row.environment) = std::pair("avx2", "A=1;ONEDNN_MAX_CPU_ISA=AVX2");
  baseline[0].kernels = "a";
  candidate[0].kernels = "b";
  candidate[1].library = "2.0";
  EXPECT_THAT(describe_differences(Judged(baseline, candidate).findings),
              ElementsAre("isa: avx512_core -> avx2", "environment: (none) -> ONEDNN_MAX_CPU_ISA=AVX2",
                          "library: (none) -> 2.0 (1 case)", "kernels: others were chosen for 1 case"));
}

TEST(Provenance, TakesALibrarysVersionAloneForAnyBuildOfThatVersion) {
  const auto differences = [](const std::string& from, const std::string& to) {
    Row baseline = steady(1, 10);
    Row candidate = baseline;
    baseline.library = from;
    candidate.library = to;
    return describe_differences(Judged({baseline}, {candidate}).findings).size();
  };
  const std::string build = "oneDNN 3.13.0 (commit abc1234, file 0123456789ab)";
  EXPECT_EQ(differences("oneDNN 3.13.0", build), 0);
  EXPECT_EQ(differences(build, "oneDNN 3.13.0"), 0);
  EXPECT_EQ(differences("cuDNN 9.1.0, cuBLASLt 12.4.0", "cuDNN 9.1.0 (file 01ab), cuBLASLt 12.4.0"), 0);
  EXPECT_EQ(differences("oneDNN 3.12.0", build), 1);
  EXPECT_EQ(differences("oneDNN 3.13.0 (commit abc1234, file ba9876543210)", build), 1);
}

TEST(Allowance, AcceptsALossOfSpeedUpToItsLimitAndNothingElse) {
  const Criteria criteria{.allowances = {{"allow:1", "fc/layers=1/*", 0.3}, {"allow:2", "cnn/*", {}}}};
  const Judged within(steady_run(), steady_run({12.5}), criteria);
  EXPECT_EQ(within[1].verdict, Verdict::slower);
  EXPECT_TRUE(within.passes_gate());
  EXPECT_THAT(within.remarks, Contains("allow:2: 'cnn/*' names no case."));
  EXPECT_FALSE(Judged(steady_run(), steady_run({13.5}), criteria).passes_gate());
  EXPECT_FALSE(Judged(steady_run(), steady_run({10, 12.5}), criteria).passes_gate());
  RunRows crashed = steady_run();
  crashed[0] = ended(1, Status::crashed);
  EXPECT_FALSE(Judged(steady_run(), crashed, criteria).passes_gate());
}

TEST(Formats, KeepTextAsText) {
  RunRows candidate = steady_run();
  candidate[0] = ended(1, Status::failed);
  candidate[0].message = "<b a=\"1\">&|[x](y)\x01\xff";
  const Judged judged(steady_run(), candidate);
  EXPECT_THAT(format_comparison(judged, Format::markdown), HasSubstr(R"(\<b a="1">\&\|\[x\](y) ? |)"));
  const std::string xml = format_comparison(judged, Format::junit);
  EXPECT_THAT(xml, HasSubstr("&#60;b a=&#34;1&#34;&#62;&#38;|[x](y) ?</failure>"));
  EXPECT_THAT(xml, HasSubstr(R"(tests="8" failures="1")"));
  EXPECT_THAT(format_comparison(judged, Format::table), Not(HasSubstr("\x01")));

  candidate[0].id = "=1+1";
  EXPECT_THAT(format_comparison(Judged(steady_run(), candidate), Format::csv), HasSubstr("\n'=1+1,,failed"));
}

}  // namespace
}  // namespace dnnsweep::testing
