// How the threads of the CPU workers wait, by the settings that LLVM's OpenMP prints.
#include <gmock/gmock.h>

#include "tests/backends/python/frameworks.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Key;
using ::testing::Not;
using ::testing::Pair;

class OpenMpWaiting : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "torch" ? is_absent("torch") : !std::filesystem::exists(launcher(GetParam())))
      GTEST_SKIP() << GetParam() << " is not installed";
  }

  /// The settings in effect in a worker that starts with these variables. They are empty with GCC's OpenMP.
  std::string settings_with(const std::string& variables) {
    const Scratch scratch;
    const std::string commands =
        fmt::format("unset OMP_WAIT_POLICY; export KMP_SETTINGS=1 {}; exec 2>printed", variables);
    environment = start_after(scratch, commands, GetParam()).description().environment;
    const std::string printed = scratch.read("printed");
    return printed.substr(std::min(printed.find("Effective settings"), printed.size()));
  }

  std::map<std::string, std::string> environment;
};

TEST_P(OpenMpWaiting, SpinsBrieflyWithoutYieldingUnlessTheUserChoosesOtherwise) {
  const std::string defaults = settings_with("");
  if (defaults.empty()) GTEST_SKIP() << "OpenMP is not LLVM's";
  EXPECT_THAT(defaults, AllOf(HasSubstr("KMP_USE_YIELD=2"), HasSubstr("KMP_BLOCKTIME=5ms")));
  EXPECT_THAT(environment, AllOf(Not(Contains(Key("KMP_USE_YIELD"))), Not(Contains(Key("KMP_BLOCKTIME")))));

  EXPECT_THAT(settings_with("KMP_USE_YIELD=1 KMP_BLOCKTIME=70"),
              AllOf(HasSubstr("KMP_USE_YIELD=1"), HasSubstr("KMP_BLOCKTIME=70ms")));
  EXPECT_THAT(environment,
              AllOf(Contains(Pair("KMP_USE_YIELD", "1")), Contains(Pair("KMP_BLOCKTIME", "70"))));

  EXPECT_THAT(settings_with("OMP_WAIT_POLICY=passive"), HasSubstr("KMP_BLOCKTIME=0ms"));
}

INSTANTIATE_TEST_SUITE_P(, OpenMpWaiting, ::testing::Values("onednn", "torch"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace dnnsweep::testing
