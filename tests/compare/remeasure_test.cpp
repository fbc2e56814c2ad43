// Re-measuring, on synthetic machines.
#include "suite/compare/remeasure.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "suite/compare/formats.hpp"
#include "tests/compare/synthetic_rows.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr Seconds long_enough{600};

TEST(Paired, NeedsNoQuietRoundAndIgnoresABurstThatMetOneSide) {
  std::vector<double> baseline, candidate;
  for (int i = 0; i < 15; ++i) {
    const double busy = 1 + 0.1 * (i * 7 % 15);
    baseline.push_back(10 * busy * (i == 0 ? 2 : 1));
    candidate.push_back(12 * busy * (i == 1 || i == 2 ? 3 : 1));
  }
  const Row from = timed(1, baseline), to = timed(1, candidate);
  EXPECT_EQ(paired_speedup(from, to, 0.05, 12).verdict, Verdict::slower);
  EXPECT_NEAR(paired_speedup(from, to, 0.05, 12).ratio, 1 / 1.2, 1e-9);
  EXPECT_EQ(paired_speedup(to, from, 0.05, 12).verdict, Verdict::faster);
  EXPECT_EQ(paired_speedup(from, to, 0.25, 12).verdict, Verdict::same);
}

TEST(Paired, HasTheIntervalOfATrimmedMean) {
  // Winsorised, the logarithms are .1 .1 .2 .3 .3. Their squares about the mean sum to .04, so the error is
  // sqrt(.04 / 2 / 3), and Student's t is 4.303 for two degrees of freedom.
  std::vector<double> candidate;
  for (const double slowdown : {0.3, -1.0, 0.2, 5.0, 0.1}) candidate.push_back(std::exp(slowdown));
  const Speedup speedup = paired_speedup(timed(1, {1, 1, 1, 1, 1}), timed(1, candidate), 0.05, 1);
  EXPECT_NEAR(std::log(speedup.interval->low), -0.2 - 0.3513, 1e-4);
  EXPECT_NEAR(std::log(speedup.interval->high), -0.2 + 0.3513, 1e-4);
  EXPECT_EQ(speedup.verdict, Verdict::inconclusive);
}

/// A gate against eight cases of 10 ms.
class Remeasure : public ::testing::Test {
 protected:
  /// The milliseconds of a case in a pass, or 0 for a crash.
  using Time = std::function<double(int layers, int pass)>;

  static Time always(double ms) {
    return [ms](int, int) { return ms; };
  }

  /// The first cases took `tonight`. Without `base_build`, the baseline's build is not available.
  Judged gate(const std::vector<double>& tonight, const Time& candidate, const Time& base_build = {}) {
    RunRows baseline = steady_run(), rows = steady_run(tonight);
    for (Row& row : baseline) row.environment = environments_[0];
    for (Row& row : rows) row.environment = environments_[2];
    RemeasurePlan plan{.patience = patience_};
    if (base_build) plan.baseline_builds = {"fake"};
    rounds_.clear();
    int pass = 0;
    const auto measure = [&](const Rows& asked, int rounds, Seconds) {
      ++pass;
      RunRows again;
      for (const Row* row : asked) {
        const auto layers = static_cast<int>(row->spec[Key::layers]);
        const bool is_base = row->backend == label_of_baseline_build("fake");
        if (!is_base) rounds_[layers] += rounds;
        const double ms = (is_base ? base_build : candidate)(layers, pass);
        again.push_back(ms > 0 ? steady(layers, ms) : ended(layers, Status::crashed));
        again.back().environment = environments_[is_base ? 1 : 2];
      }
      return again;
    };
    return Judged(compare_and_remeasure(pairs_of({baseline}, rows), criteria_, plan, measure, storage_));
  }

  Criteria criteria_;
  Seconds patience_{};
  std::array<std::string, 3> environments_;  // of the baseline, its build and the candidate
  std::map<int, int> rounds_;
  std::deque<Row> storage_;
};

TEST_F(Remeasure, ClearsABurstConfirmsARegressionAndLeavesTheRestAlone) {
  const Judged judged = gate({13, 12, 14}, [](int layers, int) {
    return layers == 3 ? 0 : layers == 2 ? 12 : 10;
  });
  EXPECT_THAT(rounds_, ElementsAre(std::pair(1, 3), std::pair(2, 15), std::pair(3, 3)));
  EXPECT_EQ(note_of(judged[3]), "NEW: crashed, when re-measured: ");
  EXPECT_EQ(judged[2].verdict, Verdict::slower);
  EXPECT_EQ(judged[2].note, "re-measured in 15 rounds");
  EXPECT_EQ(judged.count(Verdict::same), 6);
}

TEST_F(Remeasure, WaitsForAQuietRoundWithoutTheBaselinesBuild) {
  const auto busy_for_ten_passes = [](int, int pass) { return pass > 10 ? 10 : 15; };
  EXPECT_EQ(gate({13}, busy_for_ten_passes)[1].verdict, Verdict::slower);
  patience_ = long_enough;
  EXPECT_EQ(gate({13}, busy_for_ten_passes)[1].verdict, Verdict::same);
  EXPECT_EQ(rounds_.at(1), 33);
}

TEST_F(Remeasure, LetsTheBaselinesBuildDecideOnABusyMachine) {
  patience_ = long_enough;
  const std::vector<double> tonight{13, 13, 13, 13, 13, 13};
  const Judged judged = gate(tonight, [](int layers, int) { return layers == 1 ? 18 : 15; }, always(15));
  EXPECT_EQ(judged[1].verdict, Verdict::slower);
  EXPECT_NEAR(*judged[1].speedup, 15.0 / 18, 1e-9);
  EXPECT_EQ(judged[1].note, "re-measured in 15 rounds; interleaved with BASE's build");
  EXPECT_EQ(judged.count(Verdict::same), 7);
  EXPECT_THAT(judged.remarks, Contains(HasSubstr("the machine has slowed")));
}

TEST_F(Remeasure, ChecksAFasterCaseAgainstTheBaselinesBuild) {
  const Judged judged = gate({7, 7}, [](int layers, int) { return layers == 1 ? 12 : 7; }, always(10));
  EXPECT_EQ(judged[1].verdict, Verdict::slower);
  EXPECT_EQ(judged[2].verdict, Verdict::faster);
  EXPECT_THAT(rounds_, ElementsAre(std::pair(1, 15), std::pair(2, 3)));
  EXPECT_EQ(gate({7}, always(7), always(0))[1].verdict, Verdict::faster);
  EXPECT_EQ(gate({7}, always(12))[1].verdict, Verdict::faster);
  EXPECT_TRUE(rounds_.empty());
}

TEST_F(Remeasure, DoesNotLetTheBaselinesBuildHideWhatSlowsOneCaseInBoth) {
  const Judged judged = gate({13}, always(13), always(13));
  EXPECT_EQ(judged[1].verdict, Verdict::slower);
  EXPECT_THAT(judged[1].note, HasSubstr("slower than the baseline"));
}

TEST_F(Remeasure, StopsEarlyOnlyForACaseThatIsProvenBeyondTheThreshold) {
  // At first the case is just over 5% slower, with a noise of its own. From the ninth pass on, it is not.
  patience_ = long_enough;
  const Judged judged =
      gate({12}, [](int, int pass) { return pass < 9 ? 10.45 + 0.25 * (pass % 2) : 10; }, always(10));
  EXPECT_GT(rounds_.at(1), 24);
  EXPECT_TRUE(judged.passes_gate());
}

TEST_F(Remeasure, AcceptsABaselineBuildThatPreloadsItsOwnLibraries) {
  const auto note_with = [&](const std::array<std::string, 3>& environments) {
    environments_ = environments;
    return gate({13}, always(13), always(10))[1].note;
  };
  EXPECT_THAT(note_with({"A=1;LD_PRELOAD=lib.so", "A=1;LD_PRELOAD=copy.so", "A=1;LD_PRELOAD=lib.so"}),
              HasSubstr("interleaved"));
  EXPECT_THAT(note_with({"", "LD_PRELOAD=copy.so", ""}), HasSubstr("interleaved"));
  EXPECT_THAT(note_with({"", "LD_PRELOAD=slow.so", "LD_PRELOAD=slow.so"}), HasSubstr("left out"));
  EXPECT_THAT(note_with({"A=1", "A=2;LD_PRELOAD=copy.so", "A=2"}), HasSubstr("left out"));
}

TEST_F(Remeasure, FailsIfEveryCaseIsFarSlowerAlthoughBothBuildsAre) {
  const auto with_both_builds = [&](double tonight_ms, double again_ms) {
    return gate(std::vector(8, tonight_ms), always(again_ms), always(again_ms));
  };
  const Judged slow = with_both_builds(30, 30);
  EXPECT_EQ(slow.count(Verdict::same), 8);
  EXPECT_FALSE(slow.passes_gate());
  EXPECT_THAT(slow.remarks, Contains(HasSubstr("by 200% or more")));
  EXPECT_TRUE(with_both_builds(12, 12).passes_gate());
  EXPECT_TRUE(with_both_builds(30, 10).passes_gate());
  criteria_ = {.drift = 0.3};
  EXPECT_TRUE(with_both_builds(15, 15).passes_gate());
  criteria_ = {.allowances = {{"allow:1", "*", 0.5}}};
  EXPECT_FALSE(with_both_builds(30, 30).passes_gate());
}

TEST(RemeasuredRun, IsNoLongerExcusedByTheBaselinesSlowRounds) {
  const auto again = [](const Rows& rows, int, Seconds) {
    return RunRows(rows.size(), timed(1, {12, 12, 17}));
  };
  const auto pairs = pairs_of({{timed(1, {10, 10, 14, 14})}}, {timed(1, {12, 12, 17, 17})});
  std::deque<Row> storage;
  EXPECT_EQ(compare(pairs).count(Verdict::inconclusive), 1);
  EXPECT_EQ(compare_and_remeasure(pairs, {}, {.patience = {}}, again, storage).count(Verdict::slower), 1);
}

TEST(FarSlower, IsNotExcusedByTheNightsOwnNoiseOrByAnotherPlatform) {
  RunRows baseline;
  RunRows candidate;
  for (int layers = 1; layers <= 8; ++layers) {
    baseline.push_back(steady(layers, 10));
    candidate.push_back(timed(layers, {20, 60, 70}));
    for (RunRows* side : {&baseline, &candidate}) side->emplace_back(steady(layers, 10)).backend = "other";
  }
  const Judged judged(baseline, candidate);
  EXPECT_FALSE(judged.passes_gate());
  EXPECT_THAT(judged.remarks, ElementsAre(HasSubstr("on backend=fake")));
}

}  // namespace
}  // namespace dnnsweep::testing
