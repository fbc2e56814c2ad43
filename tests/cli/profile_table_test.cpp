#include "suite/results/profile_table.hpp"

#include <gmock/gmock.h>

namespace dnnsweep {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(ProfileTable, WarnsWhereTheKernelsMissTheStepByATenth) {
  Profile profile{.spec = Case::from_id("fc/layers=1/nodes=10/input=20/output=5/batch=4"),
                  .step_ms = 1000,
                  .operations = {{.time_ms = 250}, {.time_ms = 750}}};
  EXPECT_THAT(format_profile(profile), HasSubstr("1,000 ms, 100.0% of the 1,000 ms"));
  for (const double step_ms : {920, 1100}) {
    profile.step_ms = step_ms;
    EXPECT_THAT(format_profile(profile), Not(HasSubstr("10% apart")));
  }
  for (const double step_ms : {900, 1120}) {
    profile.step_ms = step_ms;
    EXPECT_THAT(format_profile(profile), HasSubstr("10% apart"));
  }
}

TEST(ProfileTable, SaysWhatTimingCostsOnlyWhereAGpusKernelsExceedTheStep) {
  Profile profile{.spec = Case::from_id("resnet50/batch=1"), .step_ms = 1, .operations = {{.time_ms = 1.08}}};
  EXPECT_THAT(format_profile(profile), HasSubstr("3 microseconds"));
  profile.threads = 1;
  EXPECT_THAT(format_profile(profile), Not(HasSubstr("3 microseconds")));
  profile.threads.reset();
  profile.step_ms = 1.05;
  EXPECT_THAT(format_profile(profile), Not(HasSubstr("3 microseconds")));
}

TEST(ProfileTable, ListsAnOperationsKernelsBelowItWithoutItsWork) {
  const Profile profile{
      .spec = Case::from_id("resnet50/batch=1"),
      .step_ms = 10,
      .operations = {{.node = "fast", .kernel = "alone", .time_ms = 2, .parts = {{"alone", 2}}},
                     {.node = "slow", .time_ms = 8, .flops = 500, .parts = {{"sum", 1}, {"matmul 66", 7}}}}};
  EXPECT_THAT(format_profile(profile),
              ::testing::ContainsRegex(
                  "\nslow +forward +8.00 +80.0% +500 [^\n]*\n"
                  "  kernel 1 +1.00 +10.0% +sum\n  kernel 2 +7.00 +70.0% +matmul 66\nfast [^\n]* alone\n"));
}

TEST(ProfileTable, ListsTheTenLargestOperationsFirst) {
  Profile profile{.spec = Case::from_id("resnet50/batch=1"), .step_ms = 78};
  for (int i = 1; i <= 12; ++i)
    profile.operations.push_back({.node = "n" + std::to_string(i), .time_ms = 1.0 * i});
  EXPECT_THAT(format_profile(profile),
              ::testing::ContainsRegex("-\nn12 [^\n]*\n([^\n]*\n){8}n3 [^\n]*\nand 2 more "
                                       "operations\n.*order of the step:\n[^\n]*\n[- ]+\nn1 "));
  EXPECT_THAT(format_profile(profile, {}, {.top = 1}),
              ::testing::AllOf(HasSubstr("\nn12 "), Not(HasSubstr("\nn11 "))));
}

}  // namespace
}  // namespace dnnsweep
