// The work and memory of the quantised precisions, and the modes that they have.
#include <gmock/gmock.h>

#include "models/buildable.hpp"
#include "models/family.hpp"
#include "models/graph/work.hpp"

namespace dnnsweep {
namespace {

Work work_of(const std::string& id) { return count_work(build_graph(Case::from_id(id))); }

TEST(QuantisedWork, CountsPackedWeightsAndTheirScales) {
  const std::string fc = "fc/layers=1/nodes=10/input=65/output=4/batch=3/infer/";
  const Work bf16 = work_of(fc + "bf16");
  constexpr int weights = 10 * 65 + 4 * 10;
  // In 4 bits, a row of 65 takes 33 bytes and has 3 groups.
  for (const auto& [precision, bytes] :
       {std::pair("int8", weights + 14 * 4), std::pair("fp8", weights + 2 * 4),
        std::pair("w8a16", weights + 14 * 2), std::pair("w4a16", 10 * (33 + 3 * 2) + 4 * (5 + 2))}) {
    const Work work = work_of(fc + precision);
    EXPECT_EQ(work.step_bytes, bf16.step_bytes - 2 * weights + bytes) << precision;
    EXPECT_EQ(work.least_memory_bytes, bf16.least_memory_bytes - 2 * weights + bytes) << precision;
    EXPECT_EQ(work.step_flops, bf16.step_flops);
    EXPECT_EQ(work.params, bf16.params);
  }
}

TEST(QuantisedWork, CoversOnlyUngroupedConvolutionsOfSixteenChannelsAndOnlyInEightBits) {
  const auto saved = [](const std::string& model, const char* precision) {
    return work_of(model + "/batch=1/infer/bf16").step_bytes -
           work_of(model + "/batch=1/infer/" + precision).step_bytes;
  };
  EXPECT_EQ(saved("mobilenet", "w8a16"), 1000 * 1024 - 1000 * 2);
  // The 13 pointwise convolutions have 3,139,584 weights.
  EXPECT_EQ(saved("mobilenet", "fp8"), 3'139'584 + 1000 * 1024 - 14 * 4);
}

TEST(QuantisedWork, HoldsATiedTableInBothForms) {
  const std::string llama =
      "llama/layers=1/embedding=64/heads=2/feed_forward=64/vocab=100/length=4/batch=1/decode/w4a16";
  EXPECT_EQ(work_of(llama + "/tied=true").least_memory_bytes, work_of(llama).least_memory_bytes);
}

TEST(QuantisedCases, AreNotForTraining) {
  Case spec = Case::from_id("fc/layers=1/nodes=10/input=65/output=4/batch=3/train");
  spec.set(Key::precision, "w4a16");
  EXPECT_EQ(find_conflict(spec), Key::precision);
  EXPECT_THAT(build_error(spec), ::testing::StartsWith("w4a16 is not defined for training"));
}

}  // namespace
}  // namespace dnnsweep
