#include "suite/cli/profile_table.hpp"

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

}  // namespace
}  // namespace dnnsweep
