// The cuDNN backend's variants on the mock: each computes the golden values, and the search chooses well.
#include <gmock/gmock.h>

#include "tests/backends/cudnn/golden_cases.hpp"

namespace dnnsweep::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using enum Precision;

constexpr const char* dense_case = "fc/layers=4/nodes=32";
constexpr const char* conv_case = "cnn/output=10/residual/blocks=1/filters=4";
constexpr const char* lstm_case = "rnn/layers=2/lstm/embedding=8";

auto runs(const std::string& variant) { return Contains(HasSubstr("+" + variant)); }

struct Forced {
  const char* variants;
  const char* model;
  const char* shown;  // in the names of the kernels
};

TEST(Variants, EachAgreesWithTheGoldenCases) {
  for (const auto& [variants, model, shown] : {
           Forced{"padded_cells,padded_dense", "rnn/", "padded_cells"},
           {"packed_sequences,persistent_static", "rnn/", "packed_sequences +persistent_static"},
           {"persistent_small", lstm_case, "persistent_small"},
           {"persistent_dynamic", lstm_case, "persistent_dynamic"},
           {"padded_dense,second_stream", "fc/", "second_stream +padded_dense"},
           {"padded_channels", conv_case, "padded_channels"},
           {"space_to_depth,second_stream,max_pool_indices", "cnn/output=10/", "space_to_depth"},
       }) {
    Worker worker = start_mock("", variants);
    std::vector<std::string> kernels;
    for (const Golden& golden : golden_cases()) {
      if (!golden.spec.id().starts_with(model)) continue;
      for (const Precision precision : {fp32, fp16}) {
        const Verdict verdict = judge_on(worker, golden, precision);
        EXPECT_THAT(verdict.faults, IsEmpty()) << golden.spec.id() << " with " << variants;
        kernels.insert(kernels.end(), verdict.loaded.kernels.begin(), verdict.loaded.kernels.end());
      }
    }
    EXPECT_THAT(kernels, runs(shown));
  }
}

TEST(Variants, SlowAgreeWithTheGoldenRealModels) {
  Worker worker =
      start_mock("", "padded_dense,space_to_depth,split_batch_norm,max_pool_indices,second_stream");
  for (const Golden& golden : golden_cases()) {
    if (!family_of(golden.spec).real_world) continue;
    EXPECT_THAT(judge_on(worker, golden, fp32).faults, IsEmpty()) << golden.spec.id();
  }
}

TEST(Variants, PaddingStaysZeroInTraining) {
  for (const char* cell : {"rnn", "lstm", "gru"}) {
    const Graph graph = build_graph(case_of(fmt::format(
        "rnn/layers=2/{}/embedding=5/length=4/vocab=2/batch=3/train/adam/learning_rate=0.02", cell)));
    const auto after_training = [&](const char* variants) {
      Worker worker = start_mock("", variants);
      worker.load(graph);
      worker.run(20);
      return worker.gradient_norm();  // over the padding too
    };
    const Reading plain = after_training("none"), padded = after_training("padded_cells,padded_dense");
    EXPECT_NEAR(padded.value, plain.value, 1e-4 * plain.value) << cell;
    EXPECT_LT(checksum_distance(padded.checksum, plain.checksum), 1e-4) << cell;
  }
}

TEST(Variants, TheProfileNamesThem) {
  Worker worker = start_mock("", "second_stream");
  EXPECT_THAT(judge_on(worker, golden_like(dense_case), fp32).loaded.notes, IsEmpty());
  EXPECT_THAT(worker.profile(1),
              Contains(::testing::Field(&KernelTime::kernel, HasSubstr("+second_stream"))));
}

TEST(Variants, ASecondStreamNeedsNoGraph) {
  Worker worker = start_mock("no-capture", "second_stream");
  EXPECT_THAT(judge_on(worker, golden_like(conv_case), fp32).faults, IsEmpty());
}

TEST(Variants, AnUnknownNameIsAnError) {
  Worker worker = start_mock("", "second_stream,fast");
  EXPECT_THAT(
      [&] { judge_on(worker, golden_like(dense_case), fp32); },
      ::testing::ThrowsMessage<CaseError>(HasSubstr("DNNSWEEP_CUDNN_VARIANTS: 'fast' is not one of")));
}

/// The trials train the model, so the golden values also show that the winner starts from its seeds.
Loaded search(const char* switches, const char* start) {
  Worker worker = start_mock(switches, "");
  const Verdict verdict = judge_on(worker, golden_like(start), fp32);
  EXPECT_THAT(verdict.faults, IsEmpty()) << switches;
  return verdict.loaded;
}

TEST(VariantSearch, TakesTheFasterAndKeepsItInLaterRounds) {
  const Loaded fast = search("persistent-cost=0.1", lstm_case), slow = search("persistent-cost=2", lstm_case);
  EXPECT_THAT(fast.kernels, runs("persistent_static"));
  EXPECT_THAT(slow.kernels, Not(runs("persistent")));
  Worker later = start_mock("persistent-cost=2", "");
  EXPECT_EQ(later.load(build_graph(golden_like(lstm_case).spec), {.choices = fast.choices}).kernels,
            fast.kernels);
}

TEST(VariantSearch, TimesTheWholeStep) {
  // On the mock's clock, a second stream's work is free and the copies for padding are not.
  const Loaded loaded = search("", conv_case);
  EXPECT_THAT(loaded.kernels, runs("second_stream"));
  EXPECT_THAT(loaded.kernels, Not(runs("padded")));
  EXPECT_THAT(loaded.notes, IsEmpty());
}

TEST(VariantSearch, DropsAFasterOneWhoseResultsDiffer) {
  const Loaded loaded = search("persistent-cost=0.1,wrong-persistent", lstm_case);
  EXPECT_THAT(loaded.kernels, Not(runs("persistent")));
  EXPECT_THAT(loaded.notes, Contains("the variant persistent_static was dropped, as its results differ"));
}

TEST(VariantSearch, PassesOverOneThatIsRefused) {
  const Loaded loaded = search("persistent-cost=0.1,no-persistent", lstm_case);
  EXPECT_THAT(loaded.kernels, Not(runs("persistent")));
  EXPECT_THAT(loaded.notes, IsEmpty());
}

}  // namespace
}  // namespace dnnsweep::testing
