// The `llama` family's defaults, constraints and work.
#include <gmock/gmock.h>

#include "models/buildable.hpp"
#include "models/family.hpp"
#include "models/graph/work.hpp"

namespace dnnsweep {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Case llama(const std::string& keys) {
  return Case::from_id("llama/layers=2/embedding=24/feed_forward=40/vocab=11/batch=3/" + keys);
}

TEST(Llama, HasOneIdHoweverItsDefaultsAreWritten) {
  const std::string id =
      "llama/layers=2/embedding=24/length=5/vocab=11/heads=4/kv_heads=4/head_size=6/feed_forward=40/batch=3/"
      "prefill/fp32/seed=42";
  for (const char* keys : {"", "/kv_heads=4", "/head_size=6", "/tied=false/qkv_bias=no/qk_norm=off"})
    EXPECT_EQ(llama(std::string("length=5/heads=4/prefill") + keys).id(), id) << keys;
  const Case tied = llama("length=5/heads=4/tied=yes");
  EXPECT_THAT(tied.id(), HasSubstr("/feed_forward=40/tied=true/batch=3/"));
  EXPECT_EQ(Case::from_id(tied.id()), tied);
}

TEST(Llama, DescribesItsDerivedDefaults) {
  const Family family = llama_family();
  EXPECT_THAT(family.find(Key::kv_heads)->description(), EndsWith("(default heads)"));
  EXPECT_THAT(family.find(Key::head_size)->description(), EndsWith("(default embedding / heads)"));
}

TEST(Llama, RefusesHeadsThatDoNotFit) {
  EXPECT_THAT([] { llama("length=5/heads=5"); },
              ThrowsMessage<ModelError>(HasSubstr("llama needs head_size where its default")));
  EXPECT_EQ(build_error(llama("length=5/heads=5/head_size=4")), "");
  const Case ungrouped = llama("length=5/heads=4/kv_heads=3");
  EXPECT_EQ(find_conflict(ungrouped), Key::kv_heads);
  EXPECT_EQ(build_error(ungrouped), "kv_heads (3) must divide heads (4)");
  const Case odd = llama("length=5/heads=8");
  EXPECT_EQ(find_conflict(odd), Key::head_size);
  EXPECT_EQ(build_error(odd), "head_size (3) must be even");
}

TEST(Llama, DecodingReadsAndHoldsEachKeyValueHeadOnce) {
  const auto work = [](const char* length) {
    return count_work(build_graph(llama(std::string("heads=4/kv_heads=2/decode/bf16/length=") + length)));
  };
  // 100 more positions x layers x batch x (K and V) x kv_heads x head_size x bytes
  constexpr std::int64_t more_cache = std::int64_t{100} * 2 * 3 * 2 * 2 * 6 * 2;
  EXPECT_EQ(work("110").step_bytes - work("10").step_bytes, more_cache);
  EXPECT_EQ(work("110").least_memory_bytes - work("10").least_memory_bytes, more_cache);
}

}  // namespace
}  // namespace dnnsweep
