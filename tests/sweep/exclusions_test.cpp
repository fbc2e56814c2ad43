// The index of `exclude` against a naive evaluation of its rules.
#include "suite/sweep/exclusions.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace dnnsweep {
namespace {

class RandomRules {
 public:
  /// Values, short lists, and ranges that rise or fall and are too long to be indexed value by value.
  Axes rule() {
    Axes rule;
    for (const Key key : {Key::layers, Key::nodes, Key::batch}) {
      const std::int64_t kind = up_to(5);
      if (kind == 1 && key != Key::batch) continue;
      rule[key].add(up_to(300));
      if (kind == 2) rule[key].add(up_to(300), 1, 1 + up_to(8));
      if (kind == 3) rule[key].add(up_to(300), up_to(3), 1 + up_to(150));
      if (kind == 4) rule[key].add(100 + up_to(200), -1, 100);
    }
    if (up_to(3) == 1) rule[Key::mode].add(choices(Key::mode)[up_to(2) - 1]);
    if (up_to(3) == 1) rule[Key::learning_rate].add(0.25 * static_cast<double>(up_to(2)));
    return rule;
  }

  Case spec() {
    Case spec;
    for (const Key key : {Key::layers, Key::nodes, Key::batch}) spec.set(key, up_to(300));
    spec.set(Key::mode, choices(Key::mode)[up_to(2) - 1]);
    spec.set(Key::learning_rate, 0.25 * static_cast<double>(up_to(2)));
    return spec;
  }

 private:
  std::int64_t up_to(std::int64_t most) {
    return std::uniform_int_distribution<std::int64_t>(1, most)(random_);
  }

  std::mt19937 random_{1};
};

TEST(Exclusions, MatchExactlyTheCasesThatSomeRuleMatches) {
  RandomRules random;
  std::vector<Axes> rules(100);
  Exclusions exclusions;
  for (Axes& rule : rules) exclusions.add(rule = random.rule());
  int excluded = 0;
  for (int i = 0; i < 2000; ++i) {
    const Case spec = random.spec();
    const auto has_value = [&](const auto& axis) { return axis.second.contains(spec.get(axis.first)); };
    const bool expected =
        std::ranges::any_of(rules, [&](const Axes& rule) { return std::ranges::all_of(rule, has_value); });
    ASSERT_EQ(exclusions.contains(spec), expected) << spec.id();
    excluded += expected ? 1 : 0;
  }
  EXPECT_GT(excluded, 100);
  EXPECT_LT(excluded, 1900);
}

}  // namespace
}  // namespace dnnsweep
