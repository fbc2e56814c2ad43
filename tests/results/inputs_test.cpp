// The reader behind compare, calibrate, report and show.
#include "suite/results/inputs.hpp"

#include <gmock/gmock.h>

#include "suite/io/input_error.hpp"
#include "suite/results/profile_file.hpp"
#include "tests/results/rows.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::SizeIs;
using ::testing::ThrowsMessage;

class Inputs : public ::testing::Test {
 protected:
  Inputs() {
    rows[1].extras = {{"My note", "kept"}};
    results = scratch.write("a.csv", format_results(rows));
    const Profile profile{.spec = rows[0].spec,
                          .backend = "onednn",
                          .step_ms = 4,
                          .operations = {{.node = "a", .op = "dense", .time_ms = 3},
                                         {.node = "b", .op = "relu", .time_ms = 1}}};
    profiles = scratch.write("profile.csv", profile_header() + profile_lines(profile));
  }

  std::vector<InputFile> read(const std::vector<std::string>& paths, const InputOptions& options = {}) {
    return read_inputs(paths, options, [this](const std::string& text) { warnings.push_back(text); });
  }

  testing::Scratch scratch;
  std::vector<Row> rows{testing::measured_row(8), testing::measured_row(64)};
  std::string results, profiles;
  std::vector<std::string> warnings;
};

TEST_F(Inputs, KeepTheirOrderAlsoIfEmpty) {
  const std::vector<std::string> paths{scratch.write("0", ""), scratch.write("1", format_results({})),
                                       scratch.write("2", profile_header()), profiles, results};
  std::vector<std::tuple<std::string, std::size_t, std::size_t>> found;
  for (const InputFile& file : read(paths))
    found.emplace_back(file.name, file.rows.size(), file.profiles.size());
  EXPECT_EQ(found,
            (decltype(found){
                {paths[0], 0, 0}, {paths[1], 0, 0}, {paths[2], 0, 0}, {profiles, 0, 1}, {results, 2, 0}}));
}

TEST_F(Inputs, MayNotBeNamedTwiceUnderAnyName) {
  const std::vector<std::string> paths{results, scratch.path() / "." / "a.csv"};
  EXPECT_THAT([&] { read(paths); }, ThrowsMessage<InputError>(HasSubstr("is given twice")));
  EXPECT_THAT(read(paths, {.allow_repeats = true}), SizeIs(2));
}

TEST_F(Inputs, AreFilteredByOurColumnsTheUsersAndThoseOfAPrice) {
  for (const char* condition : {"batch>10", "my_note=KEPT", "examples_per_dollar>10000"}) {
    EXPECT_THAT(read({results}, {.prices = {"3600"}, .conditions = {condition}}).at(0).rows,
                ElementsAre(Field(&Row::id, rows[1].id)))
        << condition;
  }
  EXPECT_THAT(warnings, ElementsAre());
  EXPECT_THAT(read({results}, {.conditions = {"p99_ms<50"}}).at(0).rows, ElementsAre());
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("no row has p99_ms; measure it with")));
  EXPECT_THAT([&] { read({results}, {.conditions = {"bacth=8"}}); },
              ThrowsMessage<InputError>(HasSubstr("did you mean 'batch'?")));
}

TEST_F(Inputs, AConditionAppliesToTheKindThatHasItsColumnAndSharesStay) {
  const auto files = read({profiles, results}, {.conditions = {"op=relu", "batch=8"}});
  EXPECT_THAT(files.at(1).rows, ElementsAre(Field(&Row::id, rows[0].id)));
  const Profile& profile = files.at(0).profiles.at(0);
  EXPECT_THAT(profile.operations, ElementsAre(Field(&Operation::node, "b")));
  EXPECT_EQ(profile.kernels_ms(), 4);
}

}  // namespace
}  // namespace dnnsweep
