#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "suite/analysis/sensitivity.hpp"
#include "suite/analysis/speedup.hpp"
#include "suite/analysis/summary.hpp"
#include "suite/analysis/trend.hpp"
#include "tests/analysis/samples.hpp"

namespace dnnsweep::analysis {
namespace {

using ::testing::ElementsAre;
using namespace dnnsweep::testing;

using Files = std::vector<ResultFile>;

std::vector<std::string> platform_names(const Files& files, const std::vector<Split>& splits = {}) {
  std::vector<std::string> found;
  for (const PlatformVariant& platform : find_variants(files, splits)) found.push_back(platform.name);
  return found;
}

std::optional<Fit> fit_of(const std::vector<std::pair<std::string, double>>& values) {
  std::vector<Case> cases;
  cases.reserve(values.size());
  std::vector<Point> points;
  points.reserve(values.size());
  for (const auto& [id, value] : values) points.push_back({&cases.emplace_back(Case::from_id(id)), value});
  return fit_weights(points);
}

TEST(Regression, WeighsZScoredValues) {
  // In z-scores this is 3 batch - 2 nodes + 1 batch x nodes, which no linear fit can explain.
  const auto fit = fit_of({{fc_id(8, 1), 0}, {fc_id(8, 50), 4}, {fc_id(512, 1), -6}, {fc_id(512, 50), 2}});
  ASSERT_TRUE(fit);
  ASSERT_EQ(fit->weights.size(), 2);
  EXPECT_EQ(fit->weights[0].term, "batch");
  EXPECT_NEAR(fit->weights[0].weight, 3 / std::sqrt(14), 1e-12);
  EXPECT_EQ(fit->weights[1].term, "nodes");
  EXPECT_NEAR(fit->weights[1].weight, -2 / std::sqrt(14), 1e-12);
  EXPECT_NEAR(fit->r_squared, 13.0 / 14, 1e-12);
}

TEST(Regression, GivesNoWeightToATermThatOnlyCorrelates) {
  const auto fit = fit_of({{fc_id(1, 1), 1}, {fc_id(1, 2), 2}, {fc_id(2, 3), 3}, {fc_id(9, 4), 4}});
  ASSERT_TRUE(fit);
  EXPECT_NEAR(fit->weights[0].weight, 1, 1e-9);
  EXPECT_NEAR(fit->weights[1].weight, 0, 1e-9);
}

TEST(Regression, UsesTheFirstChoiceAsTheReference) {
  const auto id = [](const char* cell, int batch) {
    return fmt::format("rnn/{}/layers=1/embedding=8/length=2/vocab=4/batch={}", cell, batch);
  };
  const auto fit = fit_of({{id("lstm", 1), 5}, {id("lstm", 2), 5}, {id("gru", 1), 3}, {id("gru", 2), 3}});
  ASSERT_TRUE(fit);
  EXPECT_EQ(fit->weights[0].term, "cell=gru");
  EXPECT_NEAR(fit->weights[0].weight, -1, 1e-12);
}

TEST(Regression, GivesNoFitWhereTheWeightsAreNotDetermined) {
  EXPECT_FALSE(fit_of({}));
  EXPECT_FALSE(fit_of({{fc_id(8, 1), 1}, {fc_id(8, 2), 2}}));
  EXPECT_FALSE(fit_of({{fc_id(8, 1), 7}, {fc_id(8, 2), 7}, {fc_id(8, 3), 7}}));
  EXPECT_FALSE(fit_of({{fc_id(2, 1), 1}, {fc_id(4, 2), 3}, {fc_id(6, 3), 2}, {fc_id(8, 4), 9}}));
}

TEST(Variants, AreNamedByTheFieldsThatDiffer) {
  Row threaded = timed_row(fc_id(8, 1), "a", 1);
  threaded.threads = 2;
  Row upgraded = timed_row(fc_id(8, 1), "b", 1);
  upgraded.library = "library 2";
  const Files files{{"all.csv",
                     {timed_row(fc_id(8, 1), "a", 1), threaded, timed_row(fc_id(8, 1) + "/bf16", "a", 1),
                      timed_row(fc_id(8, 1), "b", 1), upgraded}}};
  EXPECT_THAT(platform_names(files), ElementsAre("a fp32, 1 thread", "a fp32, 2 threads", "a bf16",
                                                 "b fp32, library 1", "b fp32, library 2"));
}

TEST(Variants, TwoFilesOfTheSameCasesAreBaselineAndCandidate) {
  const Row row = timed_row(fc_id(8, 1), "a", 1);
  EXPECT_THAT(platform_names({{"old.csv", {row}}, {"new.csv", {row}}}),
              ElementsAre("a fp32, old.csv", "a fp32, new.csv"));
  EXPECT_THAT(platform_names({{"0.csv", {row}}, {"1.csv", {timed_row(fc_id(8, 2), "a", 1)}}}),
              ElementsAre("a fp32"));
}

TEST(Variants, AreSplitByHostInAFleetsFileButNotInShards) {
  Files files{{"fleet.csv", {timed_row(fc_id(8, 1), "a", 1), timed_row(fc_id(8, 1), "a", 1)}}};
  files[0].rows[0].host = "east";
  files[0].rows[1].host = "west";
  EXPECT_THAT(platform_names(files), ElementsAre("a fp32, east", "a fp32, west"));
  for (Row& row : files[0].rows) row.shard = "0/2";
  EXPECT_THAT(platform_names(files), ElementsAre("a fp32"));
  EXPECT_THAT(platform_names(files, {Split::host}), ElementsAre("a fp32, east", "a fp32, west"));
}

TEST(Speedup, CountsTheCasesThatBothTimedAcrossPrecisions) {
  const Files files{{"all.csv",
                     {timed_row(fc_id(8, 1) + "/bf16", "a", 1), timed_row(fc_id(8, 2) + "/bf16", "a", 4),
                      timed_row(fc_id(8, 3) + "/bf16", "a", 1), timed_row(fc_id(8, 4) + "/bf16", "a", 1),
                      timed_row(fc_id(8, 1), "a", 18), timed_row(fc_id(8, 2), "a", 2),
                      untimed_row(fc_id(8, 3), "a", Status::out_of_memory, "")}}};
  const Study study = arrange(files);
  const std::vector<PairSummary> summaries = summarise_pairs(study);
  ASSERT_EQ(summaries.size(), 1);
  EXPECT_EQ(study.platforms[summaries[0].pair.platform].name, "a bf16");
  EXPECT_EQ(summaries[0].common, 2);
  EXPECT_EQ(summaries[0].faster, 1);
  EXPECT_NEAR(summaries[0].mean_speedup, 3, 1e-12);
  EXPECT_EQ(summaries[0].mismatches, 0);
}

TEST(Speedup, NoticesThatTwoPlatformsComputedDifferentThings) {
  Files files{{"all.csv", {timed_row(fc_id(8, 1), "a", 1), timed_row(fc_id(8, 1), "b", 2)}}};
  files[0].rows[0].loss = 2.3;
  files[0].rows[1].loss = 2.4;
  EXPECT_EQ(summarise_pairs(arrange(files)).at(0).mismatches, 1);
}

TEST(Speedup, TwoDevicesComeBeforeTwoThreadCounts) {
  Files files{{"all.csv",
               {timed_row(fc_id(8, 1), "cpu", 4), timed_row(fc_id(8, 1), "cpu", 3),
                timed_row(fc_id(8, 1), "gpu", 1)}}};
  files[0].rows[1].threads = 2;
  EXPECT_DOUBLE_EQ(summarise_pairs(arrange(files)).at(0).mean_speedup, 3);
}

TEST(Study, TheNewestRowOfACaseCountsInAnyFileOrder) {
  const Files files{
      {"points.csv", {on_day(timed_row(fc_id(8, 1), "a", 5), 2), on_day(timed_row(fc_id(8, 1), "a", 7), 1)}}};
  const PlatformSummary sum = summarise_platform(arrange(files), 0);
  EXPECT_EQ(sum.timed, 1);
  EXPECT_EQ(sum.superseded, 1);
  EXPECT_EQ(sum.best_utilised->step_ms, 5);
}

TEST(Trend, JoinsShardsAndFollowsAPlatformThroughAnUpgrade) {
  Files files{{"points.csv",
               {on_day(timed_row(fc_id(8, 1), "a", 8), 1), on_day(timed_row(fc_id(8, 2), "a", 8), 2),
                on_day(timed_row(fc_id(8, 1), "a", 1), 3), on_day(timed_row(fc_id(8, 2), "a", 4), 3),
                on_day(timed_row(fc_id(8, 3), "a", 99), 3), on_day(timed_row(fc_id(8, 1), "a", 16), 4)}}};
  files[0].rows.back().library = "library 2";
  const Study study = arrange(files);
  const std::vector<Trend> found = trends(study, study.groups.at(0));
  ASSERT_EQ(found.size(), 1);
  const std::vector<TrendPoint>& points = found[0].points;
  ASSERT_EQ(points.size(), 3);
  EXPECT_EQ(points[0].cases, 2);
  EXPECT_DOUBLE_EQ(points[0].speed, 1);
  EXPECT_EQ(points[1].cases, 2);
  EXPECT_DOUBLE_EQ(points[1].speed, 4);
  EXPECT_DOUBLE_EQ(points[2].speed, 0.5);
}

}  // namespace
}  // namespace dnnsweep::analysis
