// `check --ops` and `check --against`, on a worker with one wrong op.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/support/command.hpp"
#include "tests/support/onednn.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class WrongOp : public ::testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_ONEDNN(); }

  static std::string check(const std::string& omitted, const std::string& options, int status) {
    const Outcome done =
        Scratch().run(fmt::format("OMIT={} dnnsweep check --threads 1 --backend mine={} {}", omitted,
                                  shell_word(source_dir() / "tests/compare/wrong_worker.py"), options));
    EXPECT_EQ(done.status, status) << done.out << done.err;
    return done.out;
  }
};

TEST_F(WrongOp, IsNotFoundInOneDnn) {
  const Outcome done = Scratch().run("dnnsweep check --ops --backend onednn");
  EXPECT_EQ(done.status, 0) << done.out;
  EXPECT_THAT(done.out, HasSubstr(" passed, 0 failed, 0 skipped"));
}

TEST_F(WrongOp, IsNamedByTheOpTable) {
  EXPECT_THAT(check("relu", "--ops", 1), HasSubstr("The first wrong op of mine in fp32 is gelu (forward)."));
}

TEST_F(WrongOp, SlowIsNamedInTheBackwardPassAndWithoutTheReadRequest) {
  EXPECT_THAT(check("scale", "--ops", 1), HasSubstr("is layer_norm (backward)."));
  EXPECT_THAT(check("read", "--ops", 1), AllOf(HasSubstr("has no `read` request"),
                                               ContainsRegex("The first wrong op .* is gelu or relu\\.")));
}

TEST_F(WrongOp, IsNamedInAUsersOwnCases) {
  const std::string options =
      "--against onednn --case transformer/layers=2/embedding=8/length=4/vocab=9/heads=2/batch=2 "
      "--case fc/layers=1/nodes=8/input=8/output=4/batch=2";
  EXPECT_THAT(check("nothing", options, 0), HasSubstr("2 passed, 0 failed"));
  EXPECT_THAT(check("relu", options, 1), AllOf(HasSubstr("the first wrong op is gelu (forward): gelu_7 "),
                                               HasSubstr("1 passed, 1 failed")));
  EXPECT_THAT(check("scale", options, 1), ContainsRegex("the first wrong op is layer_norm.* \\(backward\\)"));
  EXPECT_THAT(check("read", options, 1), HasSubstr("checksum"));
}

TEST_F(WrongOp, IsFoundInEightBitsAsFarAsTheirResultsCanBeVerified) {
  const std::string fc = "--against onednn --case fc/nodes=64/input=32/output=16/batch=8/infer/int8/layers=";
  EXPECT_THAT(check("nothing", fc + "6", 0), HasSubstr("1 passed, 0 failed"));
  EXPECT_THAT(check("seed", fc + "6", 1), HasSubstr("the first wrong op is dense (forward)"));
  EXPECT_THAT(check("nothing", fc + "70", 1),
              AllOf(HasSubstr("unverified"), HasSubstr("0 failed, 1 skipped")));
  EXPECT_THAT(
      check("layers", "--against onednn --case fc/nodes=64/input=8/output=8/batch=8/infer/int8/layers=16", 1),
      HasSubstr("0 passed"));
  EXPECT_THAT(check("seed", fc + "70", 1), HasSubstr("0 passed, 1 failed"));
}

TEST_F(WrongOp, NeedsABackendOtherThanTheBaseline) {
  for (const char* options :
       {"--against onednn --backend onednn", "nightly", "--ops --precision int8", "--ops --model fc"})
    EXPECT_EQ(Scratch().run(fmt::format("dnnsweep check {}", options)).status, 2) << options;
}

}  // namespace
}  // namespace dnnsweep::testing
