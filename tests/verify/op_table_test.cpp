#include "suite/verify/op_table.hpp"

#include <gmock/gmock.h>

#include <set>

namespace dnnsweep::verify {
namespace {

/// Without the `read` request, `check --ops` blames the ops that no earlier entry had.
TEST(OpTable, MeetsOneNewOpAtATime) {
  std::set<std::string_view> met;
  std::set<std::string> names;
  std::vector<std::string> with_several;
  for (const Entry& entry : op_table()) {
    EXPECT_TRUE(names.insert(entry.name).second) << entry.name;
    const std::size_t before = met.size();
    for (const Node& node : entry.graph(entry.modes[0], Precision::fp32).nodes) met.insert(op_name(node.op));
    if (met.size() > before + 1) with_several.push_back(entry.name);
  }
  EXPECT_THAT(with_several, ::testing::ElementsAre("dense", "relu_and_gelu", "conv"));
}

}  // namespace
}  // namespace dnnsweep::verify
