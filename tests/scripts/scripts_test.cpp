// The set-up scripts, in a copy of their own and with a mock installer.
#include <gmock/gmock.h>

#include "tests/support/command.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
namespace fs = std::filesystem;

class Scripts : public ::testing::Test {
 protected:
  Scripts() {
    const fs::path clone = scratch.path() / "clone";
    create_directory(clone);
    for (const char* part : {"scripts", "environments", "environment.yml"}) {
      copy(source_dir() / part, clone / part, fs::copy_options::recursive);
    }
    scratch.run(
        "mkdir tools && ln -s $(type -P bash cat cksum cut dirname grep head ln mkdir realpath rm sed uname) "
        "tools");
  }

  void add_program(const std::string& path, const std::string& commands) const {
    permissions(scratch.write(path, "#!/bin/sh\n" + commands + "\n"), fs::perms::owner_all);
  }

  /// It logs its arguments in installs.txt, and fails if FAIL is set.
  void add_installer(const std::string& name) const {
    add_program("tools/" + name, R"(echo "$*" >>"$HOME/installs.txt"
mkdir -p "$5"
[ -z "$FAIL" ] || { echo "nothing provides gxx"; exit 1; })");
  }

  /// On a machine that has nothing but tools/.
  Outcome run(const std::string& command) const {
    return scratch.run("env -i HOME=\"$PWD\" PATH=\"$PWD/tools\" bash -ec " + shell_word(command));
  }

  /// Whether asking for the linters' environment installed it.
  bool installs(const std::string& clone = "clone") const {
    const Outcome done =
        run("source " + shell_word(clone) +
            R"(/scripts/environments.sh; ensure_environment lint "$root/environments/lint.yml")");
    EXPECT_EQ(done.status, 0) << done.err;
    return done.err.find("Installing") != std::string::npos;
  }

  Scratch scratch;
};

TEST_F(Scripts, SayInOneLineHowToGetAnInstaller) {
  for (const std::string script : {"run.sh", "test.sh", "setup.sh"}) {
    const Outcome refused = run("clone/scripts/" + script);
    EXPECT_EQ(refused.status, 1);
    EXPECT_THAT(refused.err,
                ::testing::MatchesRegex("setup.sh: micromamba, mamba or conda is needed[^\n]*miniforge\n"));
  }
}

TEST_F(Scripts, ShowWhyTheInstallerFailed) {
  add_installer("conda");
  const Outcome failed = run("FAIL=1 clone/scripts/run.sh");
  EXPECT_EQ(failed.status, 1);
  EXPECT_THAT(failed.err, AllOf(HasSubstr("nothing provides gxx"), HasSubstr("conda could not install")));
  EXPECT_FALSE(exists(scratch.path() / "clone/build/env"));
}

TEST_F(Scripts, RefuseBadOptions) {
  for (const std::string command : {"setup.sh --prefx /tmp", "setup.sh --prefix", "setup.sh --cuda 11.8",
                                    "setup.sh --cuda=", "lint.sh --fix"}) {
    EXPECT_EQ(run("clone/scripts/" + command).status, 2) << command;
  }
}

TEST_F(Scripts, InstallAgainOnlyWhenTheListChangesOrTheCloneMoves) {
  add_installer("micromamba");
  EXPECT_TRUE(installs());
  EXPECT_THAT(scratch.read("installs.txt"),
              HasSubstr("--override-channels --channel conda-forge clang-format"));
  scratch.run("echo '# a comment' >>clone/environments/lint.yml");
  EXPECT_FALSE(installs());
  scratch.run("echo '  - cppcheck' >>clone/environments/lint.yml");
  EXPECT_TRUE(installs());
  scratch.run("mv clone moved");
  EXPECT_TRUE(installs("moved"));
}

TEST_F(Scripts, KeepEnvironmentsOutOfAPathWithSpaces) {
  add_installer("mamba");
  scratch.run("mv clone 'my clone'");
  EXPECT_TRUE(installs("my clone"));
  EXPECT_THAT(scratch.read("installs.txt"),
              AllOf(HasSubstr("/.cache/dnnsweep/lint-"), Not(HasSubstr("my clone"))));
  EXPECT_FALSE(installs("my clone"));
}

TEST_F(Scripts, InstallNoOnednnOnArm) {
  add_installer("micromamba");
  fs::remove(scratch.path() / "tools/uname");
  add_program("tools/uname", "[ $1 = -m ] && echo aarch64 || echo Linux aarch64");
  EXPECT_THAT(run("FAIL=1 clone/scripts/setup.sh").err, HasSubstr("could not install"));
  EXPECT_THAT(scratch.read("installs.txt"),
              AllOf(HasSubstr(" sysroot_linux-aarch64=2.28 "), HasSubstr(" gtest"), Not(HasSubstr("onednn")),
                    Not(HasSubstr("linux-64"))));
}

/// The toolchain is in place. Its CMake logs its arguments, and finds build/cuda's cuDNN or else the
/// system's.
class CudaSetup : public Scripts {
 protected:
  CudaSetup() {
    add_program("tools/micromamba", R"(case $* in *--dry-run*) exit ${NO_NEWER:-0} ;; esac
echo "driver=$CONDA_OVERRIDE_CUDA $*" >>"$HOME/installs.txt"
mkdir -p "$5")");
    add_program("tools/nproc", "echo 1");
    add_program("tools/nvidia-smi", "echo 'GPU 0: a card'");
    add_program("clone/build/env/bin/cmake", R"([ $1 = --preset ] || exit 0
echo "$*" >"$HOME/configured.txt"
[ -d build/cuda ] && cudnn=build/cuda || cudnn=$HOME/system
echo "CUDNN_INCLUDE_DIR:PATH=$cudnn" >build/CMakeCache.txt
echo dnnsweep-backend-cudnn >build/build.ninja)");
    run("source clone/scripts/environments.sh; recipe clone/environment.yml >clone/build/env/recipe.txt");
    set_system_cudnn(19);
  }

  void set_system_cudnn(int minor) const {
    scratch.write("system/cudnn_version.h", "#define CUDNN_MINOR " + std::to_string(minor) + "\n");
  }

  /// What the installer was asked to install.
  std::string set_up(const std::string& options, const std::string& variables = "") {
    scratch.write("installs.txt", "");
    const Outcome outcome = run(variables + " clone/scripts/setup.sh " + options);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    messages = outcome.err;
    return scratch.read("installs.txt");
  }

  std::string messages;
};

TEST_F(CudaSetup, TakesTheNamedVersionForEveryCardAndKeepsIt) {
  EXPECT_THAT(set_up("--cuda --tests"), AllOf(HasSubstr("driver= "), Not(HasSubstr("cuda-version="))));
  EXPECT_THAT(set_up("--cuda 12.4 --tests"), AllOf(HasSubstr("driver=12 "), HasSubstr("cuda-version=12")));
  EXPECT_THAT(scratch.read("configured.txt"), HasSubstr("-DDNNSWEEP_GPUS=all"));
  for (const char* options : {"", "--cuda", "--cuda=12"}) EXPECT_EQ(set_up(options), "") << options;
  EXPECT_THAT(set_up("--cuda=13.0"), HasSubstr("cuda-version=13"));
}

TEST_F(CudaSetup, KeepsASystemCudnnThatIsNewEnough) {
  set_system_cudnn(13);
  EXPECT_EQ(set_up(""), "");
  EXPECT_EQ(messages, "");
}

TEST_F(CudaSetup, ReplacesAnOldCudnn) {
  set_system_cudnn(8);
  EXPECT_THAT(set_up(""), HasSubstr("cudnn=9"));
  EXPECT_THAT(messages, Not(HasSubstr("older than")));
}

TEST_F(CudaSetup, WarnsOfAnOldCudnnThatWasNamedOrHasNoReplacement) {
  set_system_cudnn(12);
  for (const char* variable : {"NO_NEWER=1", "CUDNN_ROOT=system"}) {
    fs::remove(scratch.path() / "clone/build/CMakeCache.txt");
    EXPECT_EQ(set_up("", variable), "") << variable;
    EXPECT_THAT(messages, HasSubstr("cuDNN is older than 9.13")) << variable;
  }
}

}  // namespace
}  // namespace dnnsweep::testing
