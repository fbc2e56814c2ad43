// Input that is over a limit is refused before it takes much memory or time.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/support/command.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::HasSubstr;

std::string repeated(std::string_view text, std::size_t count) {
  std::string all;
  all.reserve(text.size() * count);
  for (; count > 0; --count) all += text;
  return all;
}

class Limits : public ::testing::Test {
 protected:
  void SetUp() override {
#ifdef __SANITIZE_ADDRESS__
    GTEST_SKIP() << "the address sanitizer cannot run under a limit on virtual memory";
#endif
  }

  /// Runs the command with 500 MB and 20 seconds of processor time.
  void expect_refusal(const std::string& arguments, const std::string& cause) const {
    const Outcome outcome = scratch.run("ulimit -v 500000; ulimit -t 20; dnnsweep " + arguments);
    EXPECT_EQ(outcome.status, 2) << cause;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }

  void expect_refusal_of_config(const std::string& yaml, const std::string& cause) const {
    scratch.write("c.yaml", yaml);
    expect_refusal("plan c.yaml", cause);
  }

  Scratch scratch;
};

TEST_F(Limits, AGraphIsRefusedWithinUlimit) {
  const auto expect = [&](const std::string& json, const std::string& cause) {
    scratch.write("g.json", json);
    expect_refusal_of_config("sweeps: [{model: graph, file: g.json}]", cause);
  };
  const std::string many = repeated("{},", 20'000'000) + "{}";
  expect(R"({"tensors": [)" + many + R"(], "nodes": []})", "over the limit of 200,000 tensors");
  expect(R"({"nodes": [)" + many + R"(], "tensors": []})", "over the limit of 200,000 nodes");
  expect(R"({"tensors": [{"shape": [)" + many + "]}]}", "'tensors' is over the limit of 250,000 values");
  expect(R"({"notes": [)" + many + "]}", "'notes' is over the limit of 250,000 values");
  expect(R"({"tensors": [{"shape": [1, 1, 1, 1, 1]}], "nodes": []})", "tensor 0: a shape may have 4 axes");
}

TEST_F(Limits, AConfigIsRefusedWithinUlimit) {
  const std::string fc = "defaults: {model: fc, layers: 1, nodes: 4, input: 4, output: 4, batch: 1";
  expect_refusal_of_config(
      fmt::format("{}, seed: [{}1]}}\nsweeps: [{}{{}}]", fc, repeated("1, ", 20'000), repeated("{}, ", 1000)),
      "over the limit of 10,000,000");
  expect_refusal_of_config(
      fmt::format("{}}}\nsweeps: [{}{{}}]", fc, repeated("{lr: {from: 1, to: 9999, step: 1}}, ", 2000)),
      "over the limit of 10,000,000");
  expect_refusal_of_config(fc + "}\nsweeps: [{batch: {from: 1, to: 9e6}}, {layers: 1e6}]", "too deep");
  expect_refusal_of_config(fc + "}\nsweeps: [{layers: {from: 1e6, to: 1e8}, sample: 9e6}]", "too deep");
}

TEST_F(Limits, ResultsAreRefusedWithinUlimit) {
  scratch.write("wide.csv", "case,backend,status,step_ms" + std::string(15'000'000, ','));
  expect_refusal("show wide.csv", "over the limit of 1,000 columns");
  scratch.write("jobs.json", R"({"labels": [)" + repeated("0,", 30'000'000) + "0]}");
  expect_refusal("import jobs.json --platform v100", "over the limit of 1,000,000 jobs");
  expect_refusal("show <(head -c 1100000000 /dev/zero)", "the pipe is over the limit of 1.00 GB");
}

}  // namespace
}  // namespace dnnsweep::testing
