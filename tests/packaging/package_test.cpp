#include <fmt/format.h>
#include <gmock/gmock.h>

#include <sstream>

#include "tests/support/command.hpp"
#include "tests/support/onednn.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
namespace fs = std::filesystem;

/// Every library that the loader finds for the program must be the package's own, NVIDIA's or the C library.
void expect_self_contained(const Scratch& scratch, const fs::path& program) {
  const Outcome listed = scratch.run("env -u LD_LIBRARY_PATH ldd " + shell_word(program));
  ASSERT_EQ(listed.status, 0) << listed.err;
  const auto system_library =
      ContainsRegex("^\t(linux-vdso|/lib64/ld-linux|libcu|libnv|lib(c|m|mvec|dl|rt|pthread|z)\\.so)");
  std::istringstream lines(listed.out);
  for (std::string line; std::getline(lines, line);) {
    EXPECT_THAT(line, ::testing::AnyOf(HasSubstr("/moved here/bin/../lib/dnnsweep/"), system_library))
        << program;
    EXPECT_THAT(line, Not(HasSubstr(source_dir().string() + "/"))) << program;
  }
}

void expect_contents(const Scratch& scratch, const fs::path& home) {
  for (const auto& program : fs::directory_iterator(home / "bin")) {
    EXPECT_THAT(program.path().filename().string(), ContainsRegex("^(dnnsweep|nightly\\.sh$)"))
        << "is for the tests alone";
    if (!read_file(program).starts_with("#!")) expect_self_contained(scratch, program);
  }
  for (const auto& library : fs::directory_iterator(home / "lib/dnnsweep")) {
    EXPECT_THAT(library.path().filename().string(), Not(ContainsRegex("^lib(cu|nv|c\\.)")));
  }
  for (const char* file : {"dnnsweep/configs/default.yaml", "doc/dnnsweep/LICENSE",
                           "doc/dnnsweep/docs/install.md", "doc/dnnsweep/licenses/onednn/LICENSE",
                           "doc/dnnsweep/licenses/plotly", "bash-completion/completions/dnnsweep"}) {
    EXPECT_TRUE(fs::exists(home / "share" / file)) << file;
  }
}

void expect_own_python_workers(const Scratch& scratch) {
  const fs::path python = build_dir() / "frameworks/bin/python";
  if (!fs::exists(python)) return;
  const Outcome ran =
      scratch.run(fmt::format("env -i PATH=/usr/bin:/bin DNNSWEEP_PYTHON={} 'moved here/bin/dnnsweep' run "
                              "--backend torch --set rounds=1 "
                              "--case fc/layers=1/nodes=8/input=8/output=4/batch=2 -o torch.csv",
                              shell_word(python)));
  EXPECT_EQ(ran.status, 0) << ran.err;
}

/// Where this user may have a mount namespace, the command sees an empty folder in place of the checkout.
std::string without_the_checkout(const Scratch& scratch, const std::string& command) {
  const std::string hide =
      fmt::format("unshare --map-root-user --mount sh -c 'mount -t tmpfs none \"$0\" && \"$@\"' {} ",
                  shell_word(source_dir()));
  return scratch.run(hide + "true").status == 0 ? hide + command : command;
}

/// The kept worker must run after the package's libraries are gone.
void expect_nightly_gate(const Scratch& scratch) {
  scratch.write("tiny.yaml", "sweeps: [{model: fc, layers: 1, nodes: 8, input: 8, output: 4, batch: 2}]\n");
  const Outcome night = scratch.run(
      "env -i PATH=/usr/bin:/bin 'moved here/bin/nightly.sh' --config tiny.yaml --backend onednn nights && "
      "rm 'moved here'/lib/dnnsweep/libdnnl* && 'moved here/bin/dnnsweep' run tiny.yaml -o kept.csv "
      "--backend kept=nights/base-build/bin/dnnsweep-backend-onednn");
  EXPECT_EQ(night.status, 0) << night.err;
}

TEST(SlowPackage, RunsWhereverItIsUnpacked) {
  SKIP_WITHOUT_ONEDNN();
  const Scratch scratch;
  const Outcome packed = scratch.run(
      fmt::format("{} --config {} -B \"$PWD\" && tar -xf dnnsweep-*.tar.gz && mv dnnsweep-*/ 'moved here'",
                  shell_word(DNNSWEEP_CPACK), shell_word(build_dir() / "CPackConfig.cmake")));
  ASSERT_EQ(packed.status, 0) << packed.out << packed.err;
  EXPECT_THAT(packed.out + packed.err, Not(HasSubstr("No licence")));
  expect_contents(scratch, scratch.path() / "moved here");
  expect_own_python_workers(scratch);

  const Outcome swept = scratch.run(without_the_checkout(
      scratch, "env -i 'moved here/bin/dnnsweep' run --backend onednn --set rounds=1 -o results.csv"));
  ASSERT_EQ(swept.status, 0) << swept.err;
  for (const char* model : {",fc,", ",cnn,", ",rnn,"})
    EXPECT_THAT(scratch.read("results.csv"), HasSubstr(model));
  expect_nightly_gate(scratch);
}

}  // namespace
}  // namespace dnnsweep::testing
