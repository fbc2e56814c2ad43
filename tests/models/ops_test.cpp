// What every op's definition needs beside it.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <sstream>

#include "models/graph/ops.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep {
namespace {

template <class... Ops>
void for_each_op(const std::variant<Ops...>& /*list*/, const auto& visit) {
  (visit(Ops{}), ...);
}

TEST(OpDefinitions, EachHasOneLineInTheManualWithAllItsFields) {
  std::istringstream manual(testing::read_file(testing::source_dir() / "docs/ops.md"));
  std::multimap<std::string, std::string> lines;  // by their first cell
  for (std::string line; std::getline(manual, line);) {
    if (line.starts_with("| `") && !line.starts_with("| `op`"))
      lines.emplace(line.substr(3, line.find('`', 3) - 3), line);
  }
  EXPECT_EQ(lines.size(), std::variant_size_v<Op>);
  for_each_op(Op(), [&](const auto& op) {
    const std::string name(op.name);
    ASSERT_EQ(lines.count(name), 1) << name;
    op.fields(op, [&](const char* field, const auto& /*value*/, FieldRule /*rule*/) {
      EXPECT_THAT(lines.find(name)->second, ::testing::HasSubstr(fmt::format("`{}`", field)));
    });
  });
}

}  // namespace
}  // namespace dnnsweep
