// The values of a key: booleans, ranges of reals, and copies.
#include "suite/sweep/axis.hpp"

#include <gmock/gmock.h>

#include "suite/io/input_error.hpp"

namespace dnnsweep {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::string boolean_values(const std::string& yaml) {
  constexpr KeyInfo tied{"tied", ValueType::boolean(), KeyRole::hyperparameter, IdForm::named,
                         DefaultIn::no_id};
  const Axis axis = read_axis(tied, *parse_yaml(yaml, "my.yaml"));
  std::string values;
  for (std::int64_t i = 0; i < axis.size(); ++i) values += to_text(axis[i]) + ' ';
  return values;
}

TEST(Axis, ABooleanTakesYamlSpellingsAndLists) {
  EXPECT_EQ(boolean_values("True"), "true ");
  EXPECT_EQ(boolean_values("[FALSE, yes, Off, on, No]"), "false true false true false ");
  EXPECT_THAT([] { boolean_values("ture"); },
              ThrowsMessage<InputError>(HasSubstr("my.yaml:1: tied must be one of false, true, not 'ture'")));
  EXPECT_THROW(boolean_values("{from: false, to: true}"), InputError);
}

TEST(Axis, ARangeOfRealsContainsExactlyItsValues) {
  for (const char* range : {"{from: 0.1, to: 0.4, step: 0.1}", "{from: 0.4, to: 0.1, step: -0.1}"}) {
    const Axis axis = read_axis(key_info(Key::learning_rate), *parse_yaml(range, "my.yaml"));
    EXPECT_EQ(std::tuple(axis.size(), axis.smallest(), axis.largest()),
              std::tuple(4, Value(0.1), Value(0.4)));
    for (const double value : {0.1, 0.2, 0.3, 0.4}) EXPECT_TRUE(axis.contains(value)) << range << value;
    for (const Value& value : {Value(0.05), Value(0.25), Value(0.5), Value()})
      EXPECT_FALSE(axis.contains(value)) << range;
  }
}

TEST(Axis, AddingToACopyLeavesTheOriginal) {
  Axis original;
  original.add(0.5);
  Axis copy = original;
  copy.add(1.5);
  EXPECT_EQ(std::pair(original.size(), copy.size()), std::pair(1L, 2L));
  EXPECT_FALSE(original.contains(1.5));
}

}  // namespace
}  // namespace dnnsweep
