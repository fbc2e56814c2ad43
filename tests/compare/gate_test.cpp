// Re-measuring and calibrating, on synthetic machines.
#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "suite/compare/baseline_build.hpp"
#include "suite/compare/calibration.hpp"
#include "suite/compare/remeasure.hpp"
#include "suite/compare/trimmed_mean.hpp"
#include "suite/io/input_error.hpp"
#include "tests/compare/synthetic_rows.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr Seconds long_enough{600};

/// Sixty rounds, of which those from `quiet` on in each ten take `burst` times as long.
std::vector<double> rounds_of(double ms, int quiet = 10, double burst = 1) {
  std::vector<double> times(60);
  for (int i = 0; i < 60; ++i) times[i] = ms * (1 + 0.002 * (i % 7)) * (i % 10 < quiet ? 1 : burst);
  return times;
}

/// The finding on the first case, whose candidate has just been re-measured. Any others are its references.
Finding remeasured(const std::vector<Rows>& baseline, const Rows& candidate) {
  std::vector<Pair> pairs = pairs_of(baseline, candidate);
  pairs[0].candidate.back().remeasured = true;
  pairs[0].references.assign(pairs.begin() + 1, pairs.end());
  return compare(std::span(pairs).first(1), {.drift = 0}).findings.at(0);
}

TEST(Verdict, FollowsOneRule) {
  const auto verdict = [](double slowdown, std::optional<double> error, double drift = 0) {
    return verdict_of({slowdown, drift, error, 2}, 0.05);
  };
  EXPECT_EQ(verdict(0.1, 0.049), Verdict::slower);
  EXPECT_EQ(verdict(-0.1, 0.049), Verdict::faster);
  EXPECT_EQ(verdict(0.1, 0.051), Verdict::inconclusive);
  EXPECT_EQ(verdict(0.1, 0.001, 0.07), Verdict::inconclusive);
  EXPECT_EQ(verdict(0.048, 0.001), Verdict::same);
  EXPECT_EQ(verdict(0.01, 0.097), Verdict::same);
  EXPECT_EQ(verdict(0.01, 0.098), Verdict::inconclusive);
  EXPECT_EQ(verdict(0.5, std::nullopt), Verdict::inconclusive);
}

TEST(Remeasured, CaseIsNotTheSameWhileItsVarianceIsLarge) {
  const Finding finding = remeasured({{timed(1, {10, 14, 20})}}, {timed(1, {10.1, 14, 20})});
  EXPECT_NEAR(*finding.speedup, 1, 0.01);
  EXPECT_EQ(finding.verdict, Verdict::inconclusive);
}

TEST(Remeasured, CaseIsJudgedByItsFastestRoundsHoweverManyOthersMeetABurst) {
  const Rows baseline{timed(1, rounds_of(10, 7, 2))};
  const Finding busy = remeasured({baseline}, {timed(1, rounds_of(10, 3, 2))});
  EXPECT_EQ(busy.verdict, Verdict::same);
  EXPECT_FALSE(busy.possible_regression);
  const Finding slowed = remeasured({baseline}, {timed(1, rounds_of(12, 3, 2))});
  EXPECT_EQ(slowed.verdict, Verdict::slower);
  EXPECT_NEAR(slowed.interval->low, 1 / 1.2, 0.01);
  EXPECT_NEAR(slowed.interval->high, 1 / 1.2, 0.01);
}

TEST(Remeasured, CaseIsExcusedMoreIfNoisyNeighboursSlowItMoreThanItsReferences) {
  // No new round was quiet. Bursts cost the reference case 30%, and the case itself 30% or 100%.
  const auto highest_speedup = [](double burst) {
    return remeasured({{timed(1, rounds_of(10, 5, burst)), timed(2, rounds_of(10, 5, 1.3))}},
                      {timed(1, rounds_of(20)), timed(2, rounds_of(10, 0, 1.3))})
        .interval->high;
  };
  EXPECT_LT(highest_speedup(1.3), 0.8);
  EXPECT_GT(highest_speedup(2), 0.93);
}

TEST(Remeasured, CaseIsGivenUpIfTheBaselinesRunsVaryTooMuchToProveIt) {
  const auto finding_with = [](double step) {
    std::vector<Rows> runs;
    for (const int steps : {0, 1, 2, 3, 4}) runs.push_back({timed(1, rounds_of(10 + steps * step))});
    return remeasured(runs, {timed(1, rounds_of(11))});
  };
  EXPECT_EQ(finding_with(0.05).verdict, Verdict::slower);
  EXPECT_EQ(finding_with(0.7).verdict, Verdict::inconclusive);
  EXPECT_FALSE(finding_with(0.7).possible_regression);
}

TEST(Paired, NeedsNoQuietRoundAndIgnoresABurstThatMetOneSide) {
  Samples samples;
  for (int i = 0; i < 15; ++i) {
    const double busy = 1 + 0.1 * (i * 7 % 15);
    samples.baseline.push_back(10 * busy * (i == 0 ? 2 : 1));
    samples.candidate.push_back(12 * busy * (i == 1 || i == 2 ? 3 : 1));
  }
  const Effect slowed = paired_effect(samples, 12);
  EXPECT_EQ(verdict_of(slowed, 0.05), Verdict::slower);
  EXPECT_NEAR(slowed.slowdown, std::log(1.2), 1e-9);
  EXPECT_EQ(verdict_of(paired_effect({samples.candidate, samples.baseline}, 12), 0.05), Verdict::faster);
  EXPECT_EQ(verdict_of(slowed, 0.25), Verdict::same);
}

TEST(Paired, HasTheIntervalOfATrimmedMean) {
  // Winsorised, the logarithms are .1 .1 .2 .3 .3. Their squares about the mean sum to .04, so the error is
  // sqrt(.04 / 2 / 3), and Student's t is 4.303 for two degrees of freedom.
  Samples samples{{1, 1, 1, 1, 1}, {}};
  for (const double slowdown : {0.3, -1.0, 0.2, 5.0, 0.1}) samples.candidate.push_back(std::exp(slowdown));
  const Effect effect = paired_effect(samples, 1);
  EXPECT_NEAR(std::log(interval_of(effect)->low), -0.2 - 0.3513, 1e-4);
  EXPECT_NEAR(std::log(interval_of(effect)->high), -0.2 + 0.3513, 1e-4);
  EXPECT_EQ(verdict_of(effect, 0.05), Verdict::inconclusive);
}

/// A gate on eight cases of 10 ms, of which the first ones took `screened` tonight.
struct Gated {
  /// `time_of` gives the milliseconds of a case in a pass, or 0 for a crash.
  Gated(const std::vector<double>& screened, Seconds patience,
        const std::function<double(int layers, int pass)>& time_of)
      : pairs(pairs_of({steady_run()}, steady_run(screened))) {
    int pass = 0;
    all = compare_and_remeasure(pairs, {}, {.patience = patience}, [&](const auto& rows, int rounds) {
      ++pass;
      Rows again;
      for (const Row* row : rows) {
        const auto layers = static_cast<int>(row->spec[Key::layers]);
        rounds_of[layers] += rounds;
        const double ms = time_of(layers, pass);
        again.push_back(ms > 0 ? steady(layers, ms) : ended(layers, Status::crashed));
      }
      return again;
    });
  }

  std::vector<Pair> pairs;
  Comparison all;
  std::map<int, int> rounds_of;
};

TEST(Remeasure, ClearsABurstConfirmsARegressionAndLeavesTheRestAlone) {
  const Gated gated({13, 12, 14}, long_enough, [](int layers, int) {
    return layers == 3 ? 0 : layers == 2 ? 12 : 10;
  });
  // 4, 5 and 6 are the reference cases.
  EXPECT_THAT(gated.rounds_of, ElementsAre(std::pair(1, 3), std::pair(2, 15), std::pair(3, 3),
                                           std::pair(4, 15), std::pair(5, 15), std::pair(6, 15)));
  EXPECT_EQ(gated.all.findings[0].note, "NEW: crashed, when re-measured: ");
  EXPECT_EQ(gated.all.findings[1].verdict, Verdict::slower);
  EXPECT_EQ(gated.all.findings[1].note, "re-measured in 15 rounds");
  EXPECT_EQ(gated.all.count(Verdict::same), 6);
}

TEST(Remeasure, ExcusesWhatTheReferenceCasesShare) {
  const Gated gated({13}, {}, [](int, int) { return 13; });
  EXPECT_EQ(gated.all.findings[0].verdict, Verdict::inconclusive);
  EXPECT_TRUE(gated.all.passes_gate());
}

TEST(Remeasure, DropsAReferenceCaseThatFails) {
  const Gated gated({12}, {}, [](int layers, int) { return layers == 2 ? 0 : layers == 1 ? 12 : 10; });
  EXPECT_THAT(gated.rounds_of,
              ElementsAre(std::pair(1, 15), std::pair(2, 3), std::pair(3, 15), std::pair(4, 15)));
  EXPECT_EQ(gated.all.count(Verdict::slower), 1);
  EXPECT_EQ(gated.all.count(Verdict::same), 7);
}

TEST(Remeasure, WaitsUntilTheReferenceCasesShowThatTheMachineIsQuiet) {
  // The first case is 20% slower. The second only suffers more from a noisy neighbour, which leaves after ten
  // passes.
  const auto time_of = [](int layers, int pass) {
    return (layers == 1 ? 12 : 10) * (pass > 10 ? 1 : layers == 2 ? 1.65 : 1.5);
  };
  const Gated patient({12, 13}, long_enough, time_of);
  EXPECT_EQ(patient.all.findings[0].verdict, Verdict::slower);
  EXPECT_GT(patient.rounds_of.at(1), 30);
  EXPECT_EQ(patient.all.count(Verdict::same), 7);
  const Gated hasty({12, 13}, {}, time_of);
  EXPECT_EQ(hasty.all.count(Verdict::inconclusive), 2);
  EXPECT_THAT(hasty.all.findings[0].note, HasSubstr("the reference cases stayed 50% slow"));
}

TEST(Remeasure, DoesNotLetReferenceCasesExcuseWhatAnotherInstructionSetMayCause) {
  // All cases are slower, but two had fast rounds tonight, and so become reference cases.
  const auto slower_with = [](const std::string& isa, double ms) {
    Rows tonight = steady_run({12.5, 12.5, 12.5, 12.5, 12.5, 12.5, 10, 10});
    for (Row& row : tonight) row.isa = isa;
    auto pairs = pairs_of({steady_run()}, tonight);
    const auto again = [&](const std::vector<const Row*>& rows, int) {
      Rows measured;
      for (const Row* row : rows) measured.push_back(steady(static_cast<int>(row->spec[Key::layers]), ms));
      return measured;
    };
    return compare_and_remeasure(pairs, {}, {.patience = {}}, again).count(Verdict::slower);
  };
  EXPECT_EQ(slower_with("", 12.5), 0);
  EXPECT_EQ(slower_with("avx2", 12.5), 6);
  EXPECT_EQ(slower_with("avx2", 10.3), 0);
}

/// The finding on the first of eight cases of 10 ms, which took 13 tonight.
std::pair<Verdict, std::string> with_baseline_build(double base_ms, double new_ms, double references_ms) {
  auto pairs = pairs_of({steady_run()}, steady_run({13}));
  const std::string label = pairs[0].row().backend;
  const auto again = [&](const std::vector<const Row*>& rows, int) {
    Rows measured;
    for (const Row* row : rows) {
      const auto layers = static_cast<int>(row->spec[Key::layers]);
      const double ms = layers == 1 ? new_ms : references_ms;
      measured.push_back(steady(layers, row->backend == label_of_baseline_build(label) ? base_ms : ms));
      measured.back().backend = row->backend;
    }
    return measured;
  };
  const Comparison all =
      compare_and_remeasure(pairs, {}, {.patience = {}, .baseline_builds = {label}}, again);
  const auto first = std::ranges::find(all.findings, pairs.data(), &Finding::pair);
  return {first->verdict, first->note};
}

TEST(Remeasure, LetsTheBaselinesBuildDecideOnABusyMachine) {
  const std::string note = " rounds; interleaved with BASE's build";
  EXPECT_EQ(with_baseline_build(15, 18, 18), std::pair(Verdict::slower, "re-measured in 15" + note));
  EXPECT_EQ(with_baseline_build(18, 18, 12), std::pair(Verdict::same, "re-measured in 6" + note));
}

TEST(Remeasure, DoesNotLetTheBaselinesBuildHideWhatSlowsBothOnAQuietMachine) {
  const auto [verdict, note] = with_baseline_build(13, 13, 10);
  EXPECT_EQ(verdict, Verdict::slower);
  EXPECT_THAT(note, HasSubstr("slower than the baseline"));
}

/// Eight cases of 10 ms in the baseline, which both builds now run in `again_ms`.
Comparison with_both_builds(std::vector<Pair>& pairs, double tonight_ms, double again_ms,
                            const Criteria& criteria = {}) {
  pairs = pairs_of({steady_run()}, steady_run(std::vector(8, tonight_ms)));
  return compare_and_remeasure(
      pairs, criteria, {.patience = {}, .baseline_builds = {"fake"}}, [&](const auto& rows, int) {
        Rows measured;
        for (const Row* row : rows) {
          measured.push_back(steady(static_cast<int>(row->spec[Key::layers]), again_ms));
          measured.back().backend = row->backend;
        }
        return measured;
      });
}

TEST(Remeasure, AcceptsABaselineBuildThatPreloadsItsOwnLibraries) {
  const auto objection = [](const std::string& baseline, const std::string& build,
                            const std::string& tonight) {
    const auto reading = [](const std::string& environment) {
      Row row = steady(1, 10);
      row.environment = environment;
      return RunRows{{.row = std::make_shared<const Row>(row), .remeasured = true}};
    };
    return why_baseline_build_is_unusable(
        {.baseline = reading(baseline), .candidate = reading(tonight), .baseline_build = reading(build)});
  };
  EXPECT_EQ(objection("A=1;LD_PRELOAD=lib.so", "A=1;LD_PRELOAD=copy.so", "A=1;LD_PRELOAD=lib.so"), "");
  EXPECT_EQ(objection("", "LD_PRELOAD=copy.so", ""), "");
  EXPECT_NE(objection("", "LD_PRELOAD=slow.so", "LD_PRELOAD=slow.so"), "");
  EXPECT_NE(objection("A=1", "A=2;LD_PRELOAD=copy.so", "A=2"), "");
}

TEST(CommonSlowdown, FailsBeyondTheDriftAlthoughBothBuildsAreSlow) {
  std::vector<Pair> pairs;
  const Comparison slow = with_both_builds(pairs, 30, 30);
  EXPECT_EQ(slow.count(Verdict::same), 8);
  EXPECT_FALSE(slow.passes_gate());
  EXPECT_THAT(slow.common_slowdowns,
              ElementsAre(HasSubstr("by 200% or more, where the limit for drift is 25%")));
  EXPECT_TRUE(with_both_builds(pairs, 12, 12).passes_gate());
  EXPECT_TRUE(with_both_builds(pairs, 15, 15, {.drift = 0.3}).passes_gate());
  EXPECT_FALSE(with_both_builds(pairs, 30, 30, {.allowances = {{"allow:1", "*", 0.5}}}).passes_gate());

  const Comparison burst = with_both_builds(pairs, 30, 10);
  EXPECT_TRUE(burst.passes_gate());
  EXPECT_THAT(burst.common_slowdowns, ElementsAre(HasSubstr("did not confirm")));
}

TEST(CommonSlowdown, IsNotExcusedByTheNightsOwnNoiseOrByAnotherPlatform) {
  Rows baseline;
  Rows candidate;
  for (int layers = 1; layers <= 8; ++layers) {
    baseline.push_back(steady(layers, 10));
    candidate.push_back(timed(layers, {20, 60, 70}));
    for (Rows* side : {&baseline, &candidate}) side->emplace_back(steady(layers, 10)).backend = "other";
  }
  const Judged judged(baseline, candidate);
  EXPECT_FALSE(judged.all.passes_gate());
  EXPECT_THAT(judged.all.common_slowdowns, ElementsAre(HasSubstr("on backend=fake")));
}

TEST(Remeasure, StopsEarlyOnlyForACaseThatIsProvenBeyondTheThreshold) {
  // At first the case is just over 5% slower, with a noise of its own. From the ninth pass on, it is not.
  const Gated gated({12}, long_enough, [](int layers, int pass) {
    return layers == 1 && pass < 9 ? 10.52 + 0.2 * (pass - 1) : 10;
  });
  EXPECT_GT(gated.rounds_of.at(1), 24);
  EXPECT_TRUE(gated.all.passes_gate());
}

/// Runs drift by 1.5% and their rounds scatter by 2%. A fifth of the rounds meet a burst of up to 40%.
class SharedMachine {
 public:
  Rows measure(const std::vector<int>& cases, int rounds, int slowed) {
    const double drift = 0.015 * normal();
    Rows rows;
    for (const int layers : cases) {
      std::vector<double> times(rounds);
      for (double& time : times) {
        time = (layers == slowed ? 12 : 10) * std::exp(drift + 0.02 * normal());
        if (uniform() < 0.2) time *= 1 + 0.4 * uniform();
      }
      rows.push_back(timed(layers, times));
    }
    return rows;
  }

  Rows night(int slowed = 0) { return measure({1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, 5, slowed); }

  /// The counts of `slower` and `same`.
  std::pair<std::size_t, std::size_t> gate(int slowed) {
    auto pairs = pairs_of({night(), night(), night(), night(), night()}, night(slowed));
    const Comparison comparison =
        compare_and_remeasure(pairs, {}, {.patience = {}}, [&](const auto& rows, int rounds) {
          std::vector<int> cases(rows.size());
          std::ranges::transform(rows, cases.begin(), [](const Row* row) { return row->spec[Key::layers]; });
          return measure(cases, rounds, slowed);
        });
    return {comparison.count(Verdict::slower), comparison.count(Verdict::same)};
  }

 private:
  // The standard's distributions differ between libraries.
  double uniform() { return (static_cast<double>(random_()) + 0.5) / 0x1p32; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * M_PI * uniform());
  }

  std::mt19937 random_{1};
};

TEST(Gate, MeetsItsTargetsOnASimulatedSharedMachine) {
  SharedMachine machine;
  std::size_t alarms = 0;
  std::size_t same = 0;
  std::size_t caught = 0;
  for (int trial = 0; trial < 100; ++trial) {
    const auto [slower, unchanged] = machine.gate(0);
    alarms += slower > 0;
    same += unchanged;
    caught += machine.gate(1 + trial % 12).first == 1;
  }
  EXPECT_LE(alarms, 5);
  EXPECT_GE(caught, 90);
  EXPECT_GE(same, 1080);  // of 1,200
}

TEST(Calibration, NamesAChangeThatIsThenCaughtAndRoundsThatGrowAsTheThresholdFalls) {
  SharedMachine machine;
  const Side runs = side_of({machine.night(), machine.night(), machine.night(), machine.night()}, "run");
  const Calibration calibration = calibrate(runs, 0.05);
  ASSERT_EQ(calibration.cases.size(), 12);
  const CaseCalibration& typical = calibration.cases[6];
  EXPECT_GT(typical.round_noise, 0.01);
  EXPECT_LT(typical.round_noise, 0.04);
  const double ratio =
      1.0 * *calibrate(runs, 0.01).cases[6].in_one_run.rounds_needed / *typical.in_one_run.rounds_needed;
  EXPECT_NEAR(ratio, 24, 3);  // the error falls with the root of the rounds

  int caught = 0;
  for (int trial = 0; trial < 120; ++trial) {
    const CaseCalibration& slowed = calibration.cases[trial % 12];
    const auto layers = static_cast<int>(Case::from_id(slowed.id)[Key::layers]);
    Rows candidate = machine.night();
    for (double& time : candidate[layers - 1].round_ms_min) time *= 1 + slowed.across_runs.change;
    const Judged judged(join(runs, side_of({candidate}, "new"), {}), {.threshold = 0.01});
    caught += judged[layers].verdict == Verdict::slower;
  }
  EXPECT_GE(caught, 96);  // nine in ten, less what 120 trials may stray
  EXPECT_THROW(calibrate(side_of({machine.night()}, "run"), 0.05), InputError);
}

TEST(Calibration, CountsTheAlarmsOfEachRunAgainstTheOthers) {
  for (const int count : {6, 70}) {  // with one run in each fold, and with several
    SharedMachine machine;
    std::vector<Rows> nights(count);
    for (int i = 0; i < count; ++i) nights[i] = machine.night();
    for (double& time : nights[2][4].round_ms_min) time *= 2;
    nights[3].erase(nights[3].begin());
    nights[4][1] = ended(2, Status::crashed);
    const Side runs = side_of(nights, "run");
    std::size_t alarms = 0;
    double inconclusive = 0;
    for (int i = 0; i < count; ++i) {
      Side others = runs;
      others.erase(others.begin() + i);
      const Judged judged(join(others, {runs[i]}, {}));
      alarms += judged.all.count(Verdict::slower) > 0;
      inconclusive += static_cast<double>(judged.all.count(Verdict::inconclusive)) / 12 / count;
    }
    const Calibration calibration = calibrate(runs, 0.05);
    EXPECT_GE(alarms, 1);
    EXPECT_EQ(calibration.alarms, alarms);
    EXPECT_NEAR(calibration.inconclusive_share, inconclusive, count == 6 ? 1e-12 : 0.005);
  }
}

}  // namespace
}  // namespace dnnsweep::testing
