// The oneDNN worker's description: the library that it loaded, and the cores that its threads are on.
#include <gmock/gmock.h>
#include <sched.h>

#include <fstream>

#include "backends/worker/digest.hpp"
#include "tests/backends/described.hpp"

namespace dnnsweep::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Key;
using ::testing::MatchesRegex;
using ::testing::Not;
using ::testing::Pair;

Description onednn(const std::string& variables = "", const Placement& placement = {}) {
  return described("bin/dnnsweep-backend-onednn", variables, placement);
}

class Library : public ::testing::Test {
 protected:
  /// Compiles C source to a shared library in the scratch folder.
  fs::path compile(const std::string& name, const std::string& source, const std::string& options = "") {
    scratch.write("source.c", source);
    const Outcome outcome = scratch.run(fmt::format("{} -shared -fPIC -o {} -x c source.c -x none {}",
                                                    shell_word(DNNSWEEP_COMPILER), name, options));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return fs::canonical(scratch.path() / name);
  }

  /// A libdnnl.so.3 with this source, which links to the real library under another name.
  fs::path interposer(const std::string& source) {
    compile("libname.so", "", "-Wl,-soname," + shell_word(usual.library_path));
    return compile("libdnnl.so.3", source, "-Wl,-soname,libdnnl.so.3,--no-as-needed libname.so");
  }

  const Description usual = onednn();
  const Scratch scratch;
};

TEST_F(Library, IsNamedWithItsVersionCommitAndDigest) {
  EXPECT_THAT(usual.library, MatchesRegex(R"(oneDNN 3\.[0-9]+\.[0-9]+ \(commit [^ ]+, file [0-9a-f]{12}\))"));
  EXPECT_THAT(usual.library_path, HasSubstr("/libdnnl.so"));
  EXPECT_EQ(fs::canonical(usual.library_path), usual.library_path);
  EXPECT_EQ(usual.features, all_features());
}

TEST_F(Library, IsTheSameAtAnotherPathUntilItsBytesChange) {
  const fs::path copy = fs::canonical(scratch.path()) / "libdnnl.so.3";
  fs::copy_file(usual.library_path, copy);
  const std::string variables =
      fmt::format("{} XDG_CACHE_HOME={} LD_LIBRARY_PATH={}", selecting(copy), shell_word(scratch.path()),
                  shell_word(fs::path(usual.library_path).parent_path()));
  const Description moved = onednn(variables);
  EXPECT_EQ(moved.unavailable, "");
  EXPECT_EQ(moved.library, usual.library);
  EXPECT_EQ(moved.library_path, copy);
  EXPECT_EQ(moved.environment, usual.environment);
  std::ofstream(copy, std::ios::app) << 'x';
  EXPECT_NE(onednn(variables).library, usual.library);
}

TEST_F(Library, ChangesWithAnInterposerAndWhenThatIsRebuilt) {
  const fs::path path = interposer("int dnnl_primitive_execute() { return 1; }");
  const Description first = onednn(selecting(path));
  EXPECT_EQ(first.unavailable, "");
  EXPECT_EQ(first.library_path, path);
  EXPECT_NE(first.library, usual.library);
  EXPECT_NE(onednn(selecting(interposer("int dnnl_primitive_execute() { return 3; }"))).library,
            first.library);
}

TEST_F(Library, CoversAPreloadedFileOnlyIfThatHasEntryPoints) {
  const fs::path slow = compile("libslow.so", "int dnnl_sgemm() { return 1; }");
  const Description slowed = onednn("LD_PRELOAD=" + shell_word(slow));
  EXPECT_NE(slowed.library, usual.library);
  EXPECT_EQ(slowed.library_path, usual.library_path);

  const fs::path other = compile("libother.so", "int dnnl_sgemm(); int other() { return dnnl_sgemm(); }");
  const Description same = onednn(selecting(usual.library_path) + ":" + shell_word(other));
  EXPECT_EQ(same.library, usual.library);
  EXPECT_THAT(same.environment, Contains(Pair("LD_PRELOAD", other.string())));
}

TEST_F(Library, IsRefusedIfTheSelectedFileIsNotLoaded) {
  const fs::path text = scratch.write("libdnnl.so.3", "This is not a library.");
  EXPECT_THAT(onednn(selecting(text)).unavailable, HasSubstr(text.string() + " could not be loaded"));
}

TEST_F(Library, IsRefusedIfItRunsOnOtherThreads) {
  const fs::path on_tbb = interposer(R"(
    struct { int major, minor, patch; const char* hash; unsigned cpu, gpu; } version = {3, 9, 1, "abc1234", 4};
    void* dnnl_version() { return &version; })");
  const Description refused = onednn(selecting(on_tbb));
  EXPECT_THAT(refused.library, HasSubstr("oneDNN 3.9.1 (commit abc1234, file "));
  EXPECT_THAT(refused.unavailable, HasSubstr("does not use OpenMP"));
  EXPECT_THAT(onednn(selecting(interposer("void __kmpc_fork_call() {}"))).unavailable,
              HasSubstr("two OpenMP runtimes"));
}

TEST(Digest, FollowsARewriteThatKeepsTheSizeAndTheModificationTime) {
  const Scratch scratch;
  setenv("XDG_CACHE_HOME", scratch.path().c_str(), 1);
  const std::vector files{scratch.write("large", std::string(2 << 20, 'a'))};
  const std::string before = digest_of_files(files);
  EXPECT_EQ(digest_of_files(files), before);
  EXPECT_FALSE(fs::is_empty(scratch.path() / "dnnsweep"));
  scratch.run("touch -r large time; sleep 0.05; printf b | dd of=large conv=notrunc; touch -r time large");
  const std::string after = digest_of_files(files);
  EXPECT_NE(after, before);
  setenv("XDG_CACHE_HOME", files[0].c_str(), 1);  // no folder can be made there
  EXPECT_EQ(digest_of_files(files), after);
  unsetenv("XDG_CACHE_HOME");
}

class Threads : public Library {
 protected:
  void SetUp() override {
    cpu_set_t allowed;
    ASSERT_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    for (int cpu = CPU_SETSIZE - 1; cpu >= 0 && two.cores.size() < 2; --cpu) {
      if (CPU_ISSET(cpu, &allowed)) two.cores.push_back(cpu);
    }
    if (two.cores.size() < 2) GTEST_SKIP() << "two CPUs are needed";
  }

  Placement two{.threads = 2};  // in descending order, which is no runtime's default
};

TEST_F(Threads, KeepTheirCoresWhateverTheEnvironmentSays) {
  for (const char* variables : {"", "GOMP_CPU_AFFINITY=0", "OMP_PROC_BIND=master", "OMP_THREAD_LIMIT=1"})
    EXPECT_EQ(onednn(variables, two).unavailable, "") << variables;
}

TEST_F(Threads, AreRefusedOnACpuThatTheyCannotHave) {
  two.cores[1] = 4000;
  EXPECT_THAT(onednn("", two).unavailable,
              MatchesRegex("OpenMP thread 1 is bound to CPU .*, not to CPU 4000;.*"));
}

TEST_F(Threads, AreRefusedIfTheRuntimeStartsTooFew) {
  const fs::path serial = compile("libserial.so",
                                  "void GOMP_parallel(void (*body)(void*), void* data) { body(data); }"
                                  "void __kmpc_fork_call() {}");
  const std::string reason = onednn("LD_PRELOAD=" + shell_word(serial), two).unavailable;
  EXPECT_THAT(reason, HasSubstr("OpenMP starts 1 of the 2 threads"));
  EXPECT_THAT(reason, HasSubstr(serial.string()));
}

TEST_F(Threads, KeepTheirCoresOnGccsOpenMp) {
  const fs::path gcc = source_dir() / "build/env/lib/libgomp.so.1.0.0";
  if (!fs::exists(gcc)) GTEST_SKIP() << "the toolchain is not the one of scripts/setup.sh";
  EXPECT_EQ(onednn("LD_PRELOAD=" + shell_word(gcc), two).unavailable, "");
}

TEST_F(Threads, KeepTheirCoresOnAPreloadedOpenMpOfLlvm) {
  fs::path llvm = source_dir() / "build/lint/lib/libomp.so";
  if (!fs::exists(llvm)) llvm = source_dir() / "build/frameworks/lib/libomp.so";
  if (!fs::exists(llvm)) GTEST_SKIP() << "neither the linters nor the frameworks are installed";
  const std::string preload = "LD_PRELOAD=" + shell_word(llvm);
  for (const char* variables : {"", " KMP_AFFINITY=disabled", " KMP_HW_SUBSET=1c"}) {
    const Description description = onednn(preload + variables, two);
    EXPECT_EQ(description.unavailable, "") << variables;
    EXPECT_THAT(description.environment, Not(Contains(Key("KMP_AFFINITY"))));
  }
  EXPECT_THAT(onednn(preload + " KMP_LIBRARY=serial", two).unavailable, HasSubstr("1 of the 2 threads"));
}

}  // namespace
}  // namespace dnnsweep::testing
