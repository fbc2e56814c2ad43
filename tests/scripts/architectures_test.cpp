// The GPUs that the build compiles for, with mocks of nvcc and nvidia-smi.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/support/command.hpp"

namespace dnnsweep::testing {
namespace {

constexpr const char* all_from_75 = "75-real;80-real;89-real;90-real;100-real;103-real;120\n";

/// `nvidia_smi` is the body of that program. The result is on standard error.
Outcome choose(const std::string& gpus, const std::string& nvidia_smi) {
  const Scratch scratch;
  scratch.write("nvcc", "#!/bin/sh\nprintf 'sm_%s\\n' 50 70 75 80 89 90 100 120 103\n");
  scratch.write("nvidia-smi", "#!/bin/sh\n" + nvidia_smi + "\n");
  scratch.write("choose.cmake", fmt::format(R"(cmake_minimum_required(VERSION 3.28)
include([[{}/cmake/CudaArchitectures.cmake]])
choose_cuda_architectures(chosen ./nvcc {})
message("${{chosen}}")
)",
                                            source_dir().string(), gpus));
  return scratch.run(fmt::format("chmod +x nvcc nvidia-smi && PATH=$PWD:$PATH {} -P choose.cmake",
                                 shell_word(DNNSWEEP_CMAKE)));
}

TEST(Architectures, AreThoseOfTheCardsSeen) {
  EXPECT_EQ(choose("auto", "echo 7.5").err, "75\n");
  EXPECT_EQ(choose("auto", "echo 12.0; echo 8.9; echo 8.9").err, "89-real;120\n");
  EXPECT_EQ(choose("quick", "echo 8.0").err, "80\n");
}

TEST(Architectures, AreAllFromTuringIfNoKnownCardIsSeenOrOnRequest) {
  EXPECT_EQ(choose("auto", "echo 'NVML library version: 580.9'; exit 18").err, all_from_75);
  EXPECT_EQ(choose("auto", "echo 8.0; echo 12.1").err, all_from_75);
  EXPECT_EQ(choose("all", "echo 8.0").err, all_from_75);
}

TEST(Architectures, AreOneInAQuickBuildWithoutACard) { EXPECT_EQ(choose("quick", "exit 9").err, "90\n"); }

TEST(Architectures, RefuseAnUnknownSetting) {
  const Outcome outcome = choose("h100", "exit 9");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, ::testing::HasSubstr("DNNSWEEP_GPUS is auto, all or quick"));
}

}  // namespace
}  // namespace dnnsweep::testing
