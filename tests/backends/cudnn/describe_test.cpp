// The cuDNN worker's description: the files and versions of its libraries, and its card.
#include <gmock/gmock.h>

#include <fstream>

#include "suite/verify/golden.hpp"
#include "tests/backends/described.hpp"

namespace dnnsweep::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::Not;

Description mock(const std::string& variables = "") { return described("tests/bin/cudnn-mock", variables); }

class Libraries : public ::testing::Test {
 protected:
  /// A folder with a copy of the main library, and links to the sub-libraries.
  fs::path installation(const std::string& name) const {
    const fs::path folder = fs::canonical(scratch.path()) / name;
    fs::create_directory(folder);
    fs::copy_file(usual.library_path, folder / "libcudnn.so.9");
    for (const fs::path& file : fs::directory_iterator(fs::path(usual.library_path).parent_path())) {
      if (file.filename().string().starts_with("libcudnn_") && file.extension() == ".9")
        fs::create_symlink(file, folder / file.filename());
    }
    return folder;
  }

  static void replace_sub_library(const fs::path& folder) {
    fs::remove(folder / "libcudnn_adv.so.9");
    std::ofstream(folder / "libcudnn_adv.so.9") << "another build";
  }

  /// The folder is named in LD_LIBRARY_PATH too, as the machine's own may hold a cuDNN.
  static Description selected(const fs::path& folder, const fs::path& search_path) {
    return mock(selecting(folder / "libcudnn.so.9") + " LD_LIBRARY_PATH=" + shell_word(search_path));
  }

  const Description usual = mock();
  const Scratch scratch;
};

TEST_F(Libraries, AreNamedWithTheirDigestsAndTheCardWithItsUuid) {
  EXPECT_THAT(usual.library, MatchesRegex(R"(cuDNN 9[.0-9]+ \(file [0-9a-f]{12}\), )"
                                          R"(cuBLASLt [.0-9]+ \(file [0-9a-f]{12}\), CUDA [.0-9]+)"));
  EXPECT_THAT(usual.library_path, HasSubstr("/libcudnn.so"));
  EXPECT_EQ(usual.device_id, "GPU-00112233-4455-6677-8899-aabbccddeeff");
}

TEST_F(Libraries, AreTheSameAtAnotherPathUntilASubLibraryChanges) {
  const fs::path own = installation("own");
  const Description moved = selected(own, own);
  EXPECT_EQ(moved.unavailable, "");
  EXPECT_EQ(moved.library, usual.library);
  EXPECT_EQ(moved.library_path, own / "libcudnn.so.9");
  replace_sub_library(own);
  const Description changed = selected(own, own);
  EXPECT_EQ(changed.unavailable, "");
  EXPECT_NE(changed.library, usual.library);
}

TEST_F(Libraries, AreRefusedIfASubLibraryWouldComeFromElsewhere) {
  const fs::path own = installation("own"), other = installation("other");
  replace_sub_library(other);
  EXPECT_THAT(selected(own, other).unavailable,
              HasSubstr("cuDNN would load " + (other / "libcudnn_adv.so.9").string()));
  fs::remove(own / "libcudnn_adv.so.9");
  EXPECT_THAT(selected(own, own).unavailable, HasSubstr("has no libcudnn_adv.so.9"));
}

TEST(Info, NamesTheRemedyIfOurKernelsCannotRunOnTheCard) {
  const Scratch scratch;
  const std::string info = "dnnsweep info --backend cudnn=cudnn-mock";
  EXPECT_EQ(scratch.run(info).status, 0);
  const Outcome outcome = scratch.run("DNNSWEEP_MOCK=no-kernel-image " + info);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, HasSubstr("cannot run: this build's kernels do not run on sm_90"));
  EXPECT_THAT(outcome.out, HasSubstr("scripts/setup.sh -DCMAKE_CUDA_ARCHITECTURES=90"));
}

TEST(OldCudnn, IsNamedByCheckAndRefusesOnlyRecurrentLayersInBf16) {
  const auto first_case_of = [](std::string_view model) {
    const auto model_of = [](const Golden& golden) { return golden.spec.model(); };
    return std::ranges::find(golden_cases(), model, model_of)->spec.id();
  };
  const auto check = [&](int version) {
    return Scratch().run(fmt::format(
        "DNNSWEEP_MOCK=cudnn-version={} dnnsweep check --backend cudnn=cudnn-mock --precision bf16,fp16 "
        "--case {} --case {}",
        version, first_case_of("fc"), first_case_of("rnn")));
  };
  const std::string old = check(91002).out;
  EXPECT_THAT(old, HasSubstr("unsupported: recurrent layers in bf16 need cuDNN 9.13.0 or newer, and this is "
                             "cuDNN 9.10.2"));
  EXPECT_THAT(old, HasSubstr("3 passed, 0 failed, 1 skipped"));
  EXPECT_THAT(check(91300).out, Not(HasSubstr("need cuDNN")));
}

}  // namespace
}  // namespace dnnsweep::testing
