// Which golden values `check` applies to a mixture of experts with a feed or with ranks.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>

#include "suite/verify/check.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::HasSubstr;

const Golden& trained_llama(bool mixture) {
  return *std::ranges::find_if(golden_cases(), [&](const Golden& golden) {
    return golden.spec.model() == "llama" && golden.spec.settings().training() &&
           (golden.spec[Key::experts] > 0) == mixture;
  });
}

/// Checks a worker that gives the golden loss and gradient norm, and whose loss then rises.
Outcome check_rising_loss(const Golden& golden, const std::string& options,
                          const std::string& variables = "") {
  const Fingerprint& values = golden.fingerprint;
  return Scratch().run(
      fmt::format("FAKE_LOSS={} FAKE_GRAD_NORM={} FAKE_LOSS_AFTER={} {} dnnsweep check --backend "
                  "fake=fake-worker --case {} {}",
                  values.loss, *values.grad_norm, values.loss + 1, variables, golden.spec.id(), options));
}

TEST(GoldenMixture, WithAFeedIsJudgedByAllButItsDrop) {
  const Golden& mixture = trained_llama(true);
  const Outcome fed = check_rising_loss(mixture, "--feed serial");
  EXPECT_THAT(fed.out, HasSubstr("1 passed, 0 failed")) << fed.err;
  EXPECT_THAT(check_rising_loss(mixture, "--feed serial", "FAKE_GRAD_NORM=1").out,
              HasSubstr("grad_norm is 1"));
  EXPECT_THAT(check_rising_loss(mixture, "--feed serial", "FAKE_DIVERGE_AT=3").out,
              HasSubstr("0 passed, 1 failed"));
  EXPECT_THAT(check_rising_loss(mixture, "").out, HasSubstr("the drop in loss"));
  EXPECT_THAT(check_rising_loss(trained_llama(false), "--feed serial").out, HasSubstr("the drop in loss"));
}

TEST(GoldenMixture, HasTheSameValuesWithRanks) {
  const Golden& mixture = trained_llama(true);
  EXPECT_EQ(find_golden(mixture.spec.with(Key::ranks, mixture.spec[Key::batch])), &mixture);
}

}  // namespace
}  // namespace dnnsweep::testing
