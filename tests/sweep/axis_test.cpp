// The values of a boolean key.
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

}  // namespace
}  // namespace dnnsweep
