// scripts/nightly.sh.
#include "tests/compare/command_fixture.hpp"
#include "tests/support/onednn.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

class Nightly : public CompareCommand {
 protected:
  /// Puts dnnsweep and the script into bin/, as a package has them.
  void install() {
    expect(0, R"sh(mkdir bin && cp "$(command -v dnnsweep)" )sh" +
                  shell_word(source_dir() / "scripts/nightly.sh") + " bin/");
  }

  static std::string installed(const std::string& options = "--backend onednn") {
    return "bin/nightly.sh --config sweep.yaml " + options + " 'my nights' --patience 0 --rounds 3";
  }

  static std::string on_fake(const std::string& options = "") {
    return script("nightly.sh") + " --config sweep.yaml --backend fake=fake-worker " + options +
           " 'my nights' --patience 0 --rounds 3";
  }

  void put_library(const std::string& speed, const std::string& folder) {
    expect(0, fmt::format("mkdir -p {1} && cp {0} {1}/",
                          shell_word(build_dir() / "tests/compare" / speed / "libmock.so"), folder));
  }

  int baseline_nights() { return std::stoi(expect(0, "ls 'my nights/baseline' | wc -l")); }
};

TEST_F(Nightly, KeepsABaselineOfFiveNightsThatPassed) {
  const std::string night = script("nightly.sh") + " --config sweep.yaml --backend fake=fake-worker ";
  const std::string where = " 'my nights' --patience 0 --rounds 3";
  const std::string count = "ls 'my nights/baseline' | wc -l";
  expect(1, "FAKE_FAULT_2=crash " + night + where);
  expect(0, night + where);
  expect(1, "FAKE_STEP_MS_4=1.2 " + night + where);
  EXPECT_THAT(folder_.read("my nights/latest.xml"), HasSubstr(R"(failures="1")"));
  EXPECT_EQ(expect(0, count), "1\n");
  for (int i = 0; i < 5; ++i) expect(0, night + where);
  EXPECT_EQ(expect(0, count), "5\n");

  folder_.write("my nights/allow.txt", "*/batch=4/* 25%\n");
  expect(0, "FAKE_STEP_MS_4=1.2 " + night + where);
  expect(1, "FAKE_STEP_MS_4=1.5 " + night + where);
  expect(0, "FAKE_STEP_MS_4=1.5 " + night + "--accept" + where);
  EXPECT_EQ(expect(0, count), "1\n");
  expect(2, night);
}

TEST_F(Nightly, KeepsTheBuildOfTheBaselinesFirstNight) {
  expect(0, R"sh(mkdir bin && cp "$(command -v dnnsweep)" bin/)sh");
  const std::string night = "DNNSWEEP=bin/dnnsweep " + shell_word(source_dir() / "scripts/nightly.sh") +
                            " --config sweep.yaml --backend onednn ";
  const std::string where = " 'my nights' --patience 0 --rounds 3";
  const std::string kept = "my nights/base-build/bin/dnnsweep-backend-onednn";
  write_worker("bin/dnnsweep-backend-onednn", "FAKE_STEP_MS=1");
  expect(0, night + where);
  write_worker("bin/dnnsweep-backend-onednn", "FAKE_STEP_MS=1.01");
  expect(0, night + where);
  write_worker("bin/dnnsweep-backend-onednn", "FAKE_STEP_MS=1.3");
  EXPECT_THAT(expect(1, night + where),
              AllOf(HasSubstr("0.769"), HasSubstr("interleaved with BASE's build")));
  EXPECT_THAT(folder_.read(kept), HasSubstr("FAKE_STEP_MS=1 "));
  expect(0, night + "--accept" + where);
  EXPECT_THAT(folder_.read(kept), HasSubstr("FAKE_STEP_MS=1.3 "));
}

TEST_F(Nightly, KeepsTheLibrariesThatTheWorkerResolves) {
  install();
  expect(0, "cp " + shell_word(build_dir() / "tests/compare/mock-library-worker") +
                " bin/dnnsweep-backend-onednn");
  for (const auto& [folder, variable] : {std::pair("lib/dnnsweep", ""), std::pair("env/lib", ""),
                                         std::pair("path", "LD_LIBRARY_PATH=$PWD/path ")}) {
    SCOPED_TRACE(folder);
    put_library("1ms", folder);
    expect(0, variable + installed());
    put_library("3ms", folder);
    EXPECT_THAT(expect(1, variable + installed()),
                AllOf(HasSubstr("3 slower"), HasSubstr("0.333"), HasSubstr("interleaved with BASE's build")));
    EXPECT_EQ(baseline_nights(), 1);
    expect(0, fmt::format("rm -r 'my nights' {}", folder));
  }
}

TEST_F(Nightly, KeepsAPreloadedLibrary) {
  install();
  expect(0, "cp " + shell_word(build_dir() / "tests/compare/mock-library-worker") +
                " bin/dnnsweep-backend-onednn");
  // A sanitized program refuses any library that is loaded before its runtime.
  const std::string night =
      "ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=$PWD/mine/libmock.so " + installed();
  put_library("1ms", "mine");
  expect(0, night);
  put_library("3ms", "mine");
  EXPECT_THAT(expect(1, night), AllOf(HasSubstr("3 slower"), HasSubstr("interleaved with BASE's build")));
}

TEST_F(Nightly, KeepsAMaintainersOwnBuildOfOneDnn) {
  SKIP_WITHOUT_ONEDNN();
  expect(0, R"sh(mkdir -p own/src && cp "$(ldd "$(command -v dnnsweep-backend-onednn)" |
                 sed -n 's/.*libdnnl.so.3 => \(.*\) (0x.*/\1/p')" own/src/ && echo mine >>own/src/libdnnl.so.3)sh");
  expect(0, "sed -i 's/repeats: 1/rounds: 1, repeats: 1/' sweep.yaml");
  expect(0, script("nightly.sh") + " --config sweep.yaml --backend mine=own nights");
  const auto library_of = [&](const std::string& path) {
    return expect(0, "dnnsweep info --backend mine=" + path + " | grep -o 'oneDNN [^)]*)'");
  };
  const std::string own = library_of("own");
  expect(0, "rm -r own && mv nights 'moved here'");
  EXPECT_EQ(library_of("'moved here'/base-build/bin/dnnsweep-backend-mine"), own);
  EXPECT_NE(library_of("onednn"), own);
}

TEST_F(Nightly, UsesTheKeptBuildAlthoughEachNightHadAnotherBuildOfTheLibrary) {
  install();
  const auto night_with = [&](int status, const std::string& digest, const std::string& step_ms) {
    write_worker("bin/dnnsweep-backend-onednn",
                 fmt::format("FAKE_LIBRARY='oneDNN 3.13.0 (file {})' FAKE_STEP_MS={}", digest, step_ms));
    return expect(status, installed());
  };
  night_with(0, "aaa", "1");
  night_with(0, "bbb", "1");
  EXPECT_THAT(night_with(1, "ccc", "1.2"),
              AllOf(HasSubstr("interleaved with BASE's build"), HasSubstr("(file bbb) -> ")));
}

TEST_F(Nightly, GoesOnWithAFolderOfTheFirstRelease) {
  install();
  expect(0, "mkdir -p 'my nights/baseline' 'my nights/base-build/bin' 'my nights/base-build/lib'");
  measure("'my nights/baseline/first.csv'", "FAKE_LIBRARY='oneDNN 3.13.0'", "--backend onednn=fake-worker");
  write_worker("my nights/base-build/bin/dnnsweep-backend-onednn", "FAKE_LIBRARY='oneDNN 3.13.0'");
  write_worker("bin/dnnsweep-backend-onednn",
               "FAKE_LIBRARY='oneDNN 3.13.0 (commit abc1234, file 0123456789ab)'");
  // The kept worker has no libraries of its own, so it is as slow as tonight's.
  EXPECT_THAT(expect(1, "FAKE_STEP_MS=3 " + installed()),
              AllOf(HasSubstr("interleaved with BASE's build"), HasSubstr("Every case is far slower"),
                    HasSubstr("without its libraries"), HasSubstr("--accept")));
  EXPECT_THAT(folder_.read("my nights/latest.xml"), HasSubstr(R"(failures="3")"));
  EXPECT_EQ(baseline_nights(), 1);
  EXPECT_THAT(expect(0, installed()), Not(HasSubstr("library: ")));
  EXPECT_EQ(baseline_nights(), 2);
}

TEST_F(Nightly, KeepsAFarSlowerNightOutOfTheBaselineEvenIfItPasses) {
  expect(0, on_fake());
  folder_.write("my nights/allow.txt", "*\n");
  EXPECT_THAT(expect(0, "FAKE_STEP_MS=3 " + on_fake()), HasSubstr("does not join the baseline"));
  EXPECT_EQ(baseline_nights(), 1);
}

TEST_F(Nightly, AddsADisturbedNightToTheBaselineWithoutItsSlowRows) {
  expect(0, on_fake());
  const auto disturbed = folder_.write("disturbed.sh", R"(#!/usr/bin/env bash
[[ $1 != run ]] || export FAKE_STEP_MS_4=1.4
exec dnnsweep "$@"
)");
  permissions(disturbed, std::filesystem::perms::owner_all);
  std::string night = on_fake();
  EXPECT_THAT(expect(0, night.replace(0, night.find(' '), "DNNSWEEP=./disturbed.sh")),
              HasSubstr("re-measured"));
  EXPECT_EQ(expect(0, "dnnsweep show 'my nights'/baseline/* --sort batch --columns batch -o -"),
            "batch\n2\n2\n4\n8\n8\n");
}

TEST_F(Nightly, SaysWhatHappenedSinceTheLastGoodNight) {
  expect(0, on_fake("--tag commit=older"));
  expect(0, on_fake("--tag commit=good"));
  EXPECT_THAT(folder_.read("my nights/latest.md"), ContainsRegex("^# Passed: 20[0-9-]+ [0-9:]+ UTC on ."));
  expect(1, "FAKE_STEP_MS=2 " + on_fake("--tag commit=bad"));
  expect(1, "FAKE_STEP_MS=2 " + on_fake("--tag 'commit=<b>'"));
  const std::string latest = folder_.read("my nights/latest.md");
  EXPECT_THAT(latest,
              AllOf(StartsWith("# Failed: "), ContainsRegex("commit=good.*commit=bad.*commit=\\\\<b>"),
                    Not(HasSubstr("older")), HasSubstr("## Operations against the baseline")));
  EXPECT_EQ(expect(0, "grep -c 're-measured in' 'my nights/latest.md'"), "1\n");
  EXPECT_THAT(folder_.read("my nights/history.html"), HasSubstr("commit=bad"));
}

TEST_F(Nightly, RefusesABadOptionBeforeMeasuringAndKeepsTheLastVerdict) {
  expect(0, on_fake());
  const std::string latest = folder_.read("my nights/latest.md");
  for (const std::string& night :
       {on_fake() + " --accept", on_fake() + " --tag a=b", on_fake() + " --backend onednn",
        on_fake() + " --device=1", on_fake() + " --threshold lots", on_fake("--threshold 3%"),
        on_fake("--tag =")}) {
    expect(2, night);
    EXPECT_EQ(folder_.read("my nights/latest.md"), latest) << night;
  }
  EXPECT_EQ(expect(0, "ls 'my nights'/nights/*.csv | wc -l"), "1\n");
  expect(0, on_fake() + " --strict");
}

TEST_F(Nightly, ReplacesTheLastVerdictIfTheBackendIsGone) {
  expect(0, on_fake());
  expect(2, on_fake("--backend gone=./gone"));
  EXPECT_THAT(folder_.read("my nights/latest.md"),
              AllOf(StartsWith("# Failed: "), HasSubstr("could not be made")));
}

TEST_F(Nightly, FailsAnEmptyNightAndKeepsTheBaseline) {
  // Its `run` ends with status 0 after the header.
  const auto early = folder_.write("early.sh", R"(#!/usr/bin/env bash
[[ $1 == run ]] || exec dnnsweep "$@"
dnnsweep "$@" && sed -i '2,$d' "${@: -1}"
)");
  permissions(early, std::filesystem::perms::owner_all);
  const auto empty = [&](const std::string& options) {
    std::string command = on_fake(options);
    return command.replace(0, command.find(' '), "DNNSWEEP=./early.sh");
  };
  EXPECT_THAT(expect(1, empty("")), HasSubstr("no ok row"));
  EXPECT_EQ(baseline_nights(), 0);
  expect(0, on_fake());
  const std::string before = expect(0, "cat 'my nights'/baseline/*");
  expect(1, empty("--accept"));
  expect(1, "FAKE_FAULT=unsupported " + on_fake("--accept"));
  expect(0, "sed -i s/nodes:.8/nodes:\\ 16/ sweep.yaml");
  EXPECT_THAT(expect(1, on_fake()), AllOf(HasSubstr("No case in common"), HasSubstr("--accept")));
  EXPECT_EQ(expect(0, "cat 'my nights'/baseline/*"), before);
}

TEST_F(Nightly, TellsAHeldLockFromAFileSystemWithoutLocks) {
  expect(0, "mkdir 'my nights' tools");
  EXPECT_THAT(expect(2, "flock 'my nights/lock' env " + on_fake()), HasSubstr("another night"));
  // This is what flock does after ENOLCK.
  permissions(folder_.write("tools/flock", "#!/bin/sh\necho 'flock: 9: No locks available' >&2\nexit 71\n"),
              std::filesystem::perms::owner_all);
  EXPECT_THAT(expect(0, "PATH=$PWD/tools:$PATH " + on_fake()), HasSubstr("cannot be locked"));
  EXPECT_EQ(baseline_nights(), 1);
}

}  // namespace
}  // namespace dnnsweep::testing
