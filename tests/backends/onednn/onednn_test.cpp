#include <gmock/gmock.h>

#include <sstream>

#include "backends/onednn/elements.hpp"
#include "models/graph/builder.hpp"
#include "suite/workers/worker.hpp"
#include "tests/backends/known_refusals.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep::onednn {
namespace {

using ::testing::HasSubstr;

Worker start_worker() {
  return {{"onednn", testing::build_dir() / "bin/dnnsweep-backend-onednn"},
          Placement{.threads = 2},
          Seconds(300)};
}

testing::Outcome check(const std::string& options) {
  return testing::Scratch().run("dnnsweep check --backend onednn " + options);
}

/// At least as many cases as the first release had.
void expect_all_passed(const testing::Outcome& outcome, int least) {
  EXPECT_THAT(outcome.out, HasSubstr(" passed, 0 failed, 0 skipped"));
  int passed = 0;
  std::istringstream lines(outcome.out);
  for (std::string line; std::getline(lines, line);) passed += line.starts_with("passed") ? 1 : 0;
  EXPECT_GE(passed, least) << outcome.out;
}

TEST(Golden, TheFamiliesAgree) { expect_all_passed(check("--model fc,cnn,rnn,transformer,llama"), 37); }

TEST(Golden, TheRealWorldModelsAgree) {
  expect_all_passed(check("--model resnet50,densenet121,squeezenet,mobilenet,retinanet,transformer_base"), 8);
}

// Its strided 1 x 1 conv has half a vector of channels, on which oneDNN's own gathering is wrong at random.
TEST(Golden, AFewChannelsAgreeEveryTimeOnAvx2) {
  const std::string command =
      "ONEDNN_MAX_CPU_ISA=AVX2 dnnsweep check --backend onednn --case "
      "cnn/output=10/residual/blocks=1/filters=4/image=32/batch=4/train";
  for (int attempt = 0; attempt < 6; ++attempt) EXPECT_EQ(testing::Scratch().run(command).status, 0);
}

TEST(Golden, SlowAvx2AgreesOnOneAndTwoThreads) {
  for (const std::string threads : {"1", "2"}) {
    expect_all_passed(testing::Scratch().run(
                          "ONEDNN_MAX_CPU_ISA=AVX2 dnnsweep check --backend onednn --threads " + threads),
                      49);
  }
}

class SixteenBits : public ::testing::TestWithParam<std::string> {};

TEST_P(SixteenBits, TheRealWorldModelsAndFamiliesAgree) {
  const auto outcome = check("--precision " + GetParam());
  ASSERT_THAT(outcome.out, HasSubstr(" passed, 0 failed")) << outcome.err;
  testing::Refusal refusal{
      "onednn", start_worker().description(), from_name<Precision>(GetParam()).value(), {}, {}};
  std::istringstream lines(outcome.out);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("skipped")) continue;
    std::string verdict, backend, status;
    std::istringstream cells(line);
    std::getline(cells >> verdict >> backend >> refusal.test >> status >> std::ws, refusal.message);
    EXPECT_TRUE(status == "unsupported:" && is_known(refusal)) << line;
  }
  if (outcome.out.find("\n0 passed") != std::string::npos) GTEST_SKIP() << refusal.message;
  EXPECT_EQ(outcome.status, 0) << outcome.out;
}

INSTANTIATE_TEST_SUITE_P(Golden, SixteenBits, ::testing::Values("bf16", "fp16"),
                         [](const auto& each) { return each.param; });

TEST(Dense, PackedWeightsOfOddSizesGiveTheLossOfTraining) {
  const auto loss_in = [](Mode mode, std::int64_t rows) {
    Builder b({.mode = mode, .optimizer = Optimizer::sgd});
    const TensorId hidden = b.dense(b.input({rows, 8191}), 8193, then_relu);
    b.softmax_loss(b.dense(hidden, 101));
    Worker worker = start_worker();
    worker.load(b.finish());
    worker.run(1);
    return worker.loss().value;
  };
  for (const int rows : {1, 2})
    EXPECT_NEAR(loss_in(Mode::infer, rows), loss_in(Mode::train, rows), 1e-5) << rows;
}

TEST(Memory, ADenseBlockGrowsWithItsDepthAndNotItsSquare) {
  Worker worker = start_worker();
  const auto bytes_at = [&](int depth) {
    Builder b({});
    std::vector<TensorId> features{b.conv(b.input({2, 3, 64, 64}), {1, 1, 16})};
    const auto joined = [&] {
      return b.batch_norm(features, b.norm_weights(16 * std::ssize(features)), then_relu);
    };
    while (std::ssize(features) < depth) features.push_back(b.conv(joined(), {1, 1, 16}));
    b.softmax_loss(b.add(GlobalPool{joined()}));
    return static_cast<double>(worker.load(b.finish()).memory_bytes.value());
  };
  EXPECT_LT(bytes_at(32) / bytes_at(16), 2.3);
}

TEST(Memory, ThePlanRefusesWhatDoesNotFit) {
  Builder b({});
  b.softmax_loss(b.dense(b.dense(b.input({64, 100}), 200, then_relu), 10));
  const Graph graph = b.finish();
  Worker worker = start_worker();
  const std::int64_t needed = worker.load(graph).memory_bytes.value();
  EXPECT_NO_THROW(worker.load(graph, {.host_memory_bytes = needed}));
  EXPECT_THAT([&] { worker.load(graph, {.host_memory_bytes = needed - 1}); },
              ::testing::Throws<CaseError>(::testing::Field(&CaseError::status, Status::out_of_memory)));
}

template <class T>
float rounded(float x) {
  T narrow{};
  store(narrow, x);
  return load(narrow);
}

/// Every value stays, and what lies between two goes to the nearer, or to the even one of a tie.
template <class T>
void expect_rounding(unsigned largest) {
  for (unsigned bits = 0; bits < largest; ++bits) {
    const float low = load(static_cast<T>(bits));
    const float high = load(static_cast<T>(bits + 1));
    const float middle = low + (high - low) / 2;
    ASSERT_LT(low, high);
    ASSERT_EQ(rounded<T>(-low), -low);
    ASSERT_EQ(rounded<T>(std::nextafter(middle, low)), low);
    ASSERT_EQ(rounded<T>(middle), bits % 2 == 0 ? low : high);
    ASSERT_EQ(rounded<T>(std::nextafter(middle, high)), high);
  }
  EXPECT_TRUE(std::isnan(rounded<T>(std::nanf(""))));
  EXPECT_EQ(rounded<T>(3.4e38F), INFINITY);
}

TEST(Elements, RoundToNearestEven) {
  expect_rounding<Bf16>(0x7F7F);
  expect_rounding<Fp16>(0x7BFF);
  EXPECT_EQ(load(Bf16{0xC040}), -3);
  EXPECT_EQ(load(Fp16{0x0001}), 0x1p-24F);
  EXPECT_EQ(load(Fp16{0xFBFF}), -65504);
  EXPECT_EQ(rounded<Fp16>(65520), INFINITY);
}

TEST(Elements, ExpAndLogAreAccurate) {
  for (int i = 0; i <= 8700; ++i) {
    const float x = static_cast<float>(i) / -100;
    ASSERT_NEAR(exp_of_negative(x) / std::exp(static_cast<double>(x)), 1, 3e-7) << x;
    const float fraction = static_cast<float>(i + 1) / 8701;
    ASSERT_NEAR(log1p_of_fraction(fraction) / std::log1p(static_cast<double>(fraction)), 1, 4e-7) << fraction;
  }
  EXPECT_EQ(exp_of_negative(-1e30F), 0);
  EXPECT_TRUE(std::isnan(exp_of_negative(std::nanf(""))));
}

}  // namespace
}  // namespace dnnsweep::onednn
