// The small types that a row's fields have.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>
#include <future>
#include <limits>
#include <vector>

#include "models/interned_string.hpp"
#include "suite/results/optional_number.hpp"

namespace dnnsweep {
namespace {

static_assert(sizeof(InternedString) == sizeof(void*) && sizeof(OptionalReal) == sizeof(double));

TEST(InternedString, ReadsAsItsText) {
  std::string given = "host";
  const InternedString text = given;
  given = "other";
  EXPECT_EQ(text, "host");
  EXPECT_NE(text, given);
  EXPECT_LT(InternedString("a"), text);
  EXPECT_EQ(InternedString(), InternedString(""));
  EXPECT_EQ("a " + text + given, "a hostother");
  EXPECT_EQ(fmt::format("{:>5}", text), " host");
}

TEST(InternedString, ThreadsShareOneCopyThatOutlivesThem) {
  const auto make = [] {
    std::vector<InternedString> texts(2000);
    for (std::size_t i = 0; i < texts.size(); ++i) texts[i] = std::to_string(i);
    return texts;
  };
  auto one = std::async(std::launch::async, make), other = std::async(std::launch::async, make);
  const std::vector<InternedString> first = one.get(), second = other.get();
  for (std::size_t i = 0; i < first.size(); ++i) {
    ASSERT_EQ(first[i], std::to_string(i));
    ASSERT_EQ(&first[i].str(), &second[i].str());
  }
}

template <class T>
void expect_as_optional(const std::vector<std::optional<T>>& values) {
  for (const std::optional<T>& a : values) {
    const OptionalNumber<T> small = a;
    EXPECT_EQ(small.has_value(), a.has_value());
    EXPECT_EQ(small > 0, a > 0);
    for (const std::optional<T>& b : values) {
      EXPECT_EQ(small == OptionalNumber<T>(b), a == b);
      EXPECT_EQ(small < OptionalNumber<T>(b), a < b);
      EXPECT_EQ(small == b, a == b);
      EXPECT_EQ(b != small, b != a);
      EXPECT_EQ(b < small, b < a);
      EXPECT_EQ(small >= b, a >= b);
    }
  }
}

TEST(OptionalNumber, HoldsAndComparesAsOptionalDoes) {
  EXPECT_FALSE(OptionalReal());
  EXPECT_FALSE(OptionalInteger());
  expect_as_optional<double>({std::nullopt, 0.0, -0.0, -1.5, HUGE_VAL, std::nan(""), -std::nan("")});
  expect_as_optional<std::int64_t>({std::nullopt, 0, -1, std::numeric_limits<std::int64_t>::max()});
}

}  // namespace
}  // namespace dnnsweep
