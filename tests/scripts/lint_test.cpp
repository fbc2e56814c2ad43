// The include check and the clang-tidy driver, on small source trees.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/support/command.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class IncludeCheck : public ::testing::Test {
 protected:
  void SetUp() override {
    if (scratch.run("python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))'").status != 0)
      GTEST_SKIP() << "there is no python3 of 3.10 or later";
  }

  /// Checks one file for each pair of a folder and the header that the file includes on its second line.
  Outcome check(const std::vector<std::pair<std::string, std::string>>& includes) const {
    std::string command = "python3 " + shell_word(source_dir() / "scripts/check_includes.py");
    for (int count = 0; const auto& [folder, header] : includes) {
      const std::string path = fmt::format("{}/{}.cpp", folder, count++);
      scratch.write(path, fmt::format("#include <vector>\n#include \"{}\"\n", header));
      command += " " + path;
    }
    return scratch.run(command);
  }

  Scratch scratch;
};

TEST_F(IncludeCheck, PassesAllowedIncludes) {
  const Outcome outcome = check({{"models", "models/graph/ops.hpp"},
                                 {"backends/cudnn/kernels", "cuda_fp16.h"},
                                 {"backends/onednn", "backends/lowering/program.hpp"},
                                 {"suite/workers", "backends/worker/protocol.hpp"},
                                 {"suite/report", "suite/compare/study.hpp"},
                                 {"suite/cli", "suite/compare/verdict.hpp"}});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

TEST_F(IncludeCheck, NamesEveryViolation) {
  const std::vector<std::pair<std::string, std::string>> includes{
      {"models", "suite/io/words.hpp"},
      {"models", "backends/worker/protocol.hpp"},
      {"backends/onednn", "backends/cudnn/device.hpp"},
      {"backends/onednn", "suite/io/words.hpp"},
      {"backends/lowering", "dnnl.hpp"},
      {"suite/measure", "backends/lowering/program.hpp"},
      {"suite/workers", "cuda_runtime_api.h"},
      {"suite/io", "suite/results/row.hpp"},
      {"suite/compare", "suite/measure/round.hpp"},
      {"suite/report", "suite/workers/process.hpp"},
      {"suite/measure", "suite/cli/progress.hpp"}};
  const Outcome outcome = check(includes);
  EXPECT_EQ(outcome.status, 1);
  for (int count = 0; const auto& [folder, header] : includes) {
    EXPECT_THAT(outcome.err,
                HasSubstr(fmt::format("{0}/{1}.cpp:2: {0} may not include {2}", folder, count++, header)));
  }
}

TEST_F(IncludeCheck, RefusesRelativePathsAndUnknownFolders) {
  const Outcome outcome = check({{"suite/io", "../cli/progress.hpp"}, {"suite/new", "string"}});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("suite/io/0.cpp:2: write ../cli/progress.hpp relative to the root"));
  EXPECT_THAT(outcome.err, HasSubstr("suite/new/1.cpp: its folder is not listed"));
}

class Tidy : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!exists(source_dir() / "build/lint/recipe.txt")) GTEST_SKIP() << "the linters are not installed";
    const std::string copy =
        "mkdir scripts build && cp {0}/scripts/tidy.py scripts && cp {0}/.clang-tidy . && "
        "ln -s {0}/build/env {0}/build/lint build";
    ASSERT_EQ(scratch.run(fmt::format(fmt::runtime(copy), shell_word(source_dir()))).status, 0);
  }

  /// Checks a.cpp and b.cpp, which have the same compiler options.
  Outcome tidy(const std::string& a, const std::string& b) const {
    scratch.write("a.cpp", a);
    scratch.write("b.cpp", b);
    scratch.write("build/compile_commands.json",
                  R"([{"file": "a.cpp", "command": "build/env/bin/g++ -std=c++20 -c a.cpp"},
                      {"file": "b.cpp", "command": "build/env/bin/g++ -std=c++20 -c b.cpp"}])");
    return scratch.run("build/lint/bin/python scripts/tidy.py a.cpp b.cpp");
  }

  Scratch scratch;
};

TEST_F(Tidy, ReportsAFindingAtItsOwnFileAndLine) {
  const Outcome outcome = tidy("int* a() { return nullptr; }\n", "\nint* b() { return 0; }\n");
  EXPECT_EQ(outcome.status, 1) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("/b.cpp:2:19: error: use nullptr"));
  EXPECT_THAT(outcome.out, Not(HasSubstr("a.cpp")));
}

TEST_F(Tidy, PassesSourcesThatDoNotCompileTogether) {
  const Outcome outcome = tidy("namespace { enum A { one }; }\n", "namespace { enum B { one }; }\n");
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
}

TEST_F(Tidy, FindsAUsingDeclarationThatOnlyAnotherSourceWouldUse) {
  const Outcome outcome =
      tidy("namespace n {\n  int f();\n}\nusing n::f;\n// This source is the larger, so it comes first.\n",
           "namespace n {\n  int f();\n}\nusing n::f;\nint b() { return f(); }\n");
  EXPECT_EQ(outcome.status, 1) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("/a.cpp:4:10: error: using decl 'f' is unused"));
}

}  // namespace
}  // namespace dnnsweep::testing
