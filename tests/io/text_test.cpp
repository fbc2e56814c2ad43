#include <fmt/format.h>
#include <gmock/gmock.h>

#include <array>

#include "suite/io/input_error.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/text_file.hpp"
#include "suite/io/timestamp.hpp"
#include "suite/io/words.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep {
namespace {

using namespace std::string_literals;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(Quantity, IntegersInEverySpelling) {
  for (const char* text :
       {"1000", "1e3", "1E+3", "1_000", "+1000", "01000", "1000.0", " 1000 ", "10000e-1"}) {
    EXPECT_EQ(parse_integer(text), 1000) << text;
  }
  EXPECT_EQ(parse_integer("-2.50e1"), -25);
  EXPECT_EQ(parse_integer("9223372036854775807.0"), 9'223'372'036'854'775'807);
}

TEST(Quantity, RejectsNonIntegers) {
  for (const char* text :
       {"", "32.5", "1e-1", "0x10", "1,000", "1__0", "_1", "1 0", "+-1", "nan", "inf", "1e19",
        "9223372036854775808", "1.00000000000000000001", "1e999", "1e-999", "4k"}) {
    EXPECT_EQ(parse_integer(text), std::nullopt) << text;
  }
}

TEST(Quantity, DurationsNeedTheirUnit) {
  EXPECT_EQ(parse_duration("100ms"), Seconds(0.1));
  EXPECT_EQ(parse_duration("2.5 S"), Seconds(2.5));
  EXPECT_EQ(parse_duration("1h30m"), Seconds(5400));
  EXPECT_EQ(parse_duration("2 days"), Seconds(172'800));
  EXPECT_EQ(parse_duration("0"), Seconds(0));
  for (const char* text : {"", "100", "1h30", "-1s", "ms", "5 parsecs", "inf s", "1,5s"}) {
    EXPECT_EQ(parse_duration(text), std::nullopt) << text;
  }
}

TEST(Quantity, RoundingCarriesIntoTheNextUnit) {
  EXPECT_EQ(format_number(0.012345), "0.0123");
  EXPECT_EQ(format_number(9.996), "10.0");
  EXPECT_EQ(format_number(-1234567.8), "-1,234,568");
  EXPECT_EQ(format_count(950), "950");
  EXPECT_EQ(format_count(999'700), "1.00 M");
  EXPECT_EQ(format_bytes(23e9), "23.0 GB");
  EXPECT_EQ(format_duration(Seconds(0.02)), "20 ms");
  EXPECT_EQ(format_duration(Seconds(59.7)), "1 min");
  EXPECT_EQ(format_duration(Seconds(7500)), "2 h 5 min");
}

TEST(Words, NearestFindsTyposAndNothingElse) {
  constexpr std::array<std::string_view, 4> keys{"layers", "nodes", "batch", "learning_rate"};
  EXPECT_EQ(nearest("LAYRES", keys), "layers");
  EXPECT_EQ(nearest("num_nodes", keys), "nodes");
  EXPECT_EQ(nearest("learn", keys), "learning_rate");
  EXPECT_EQ(nearest("colour", keys), std::nullopt);
}

TEST(Words, OneLineKeepsOnlyPrintableText) { EXPECT_EQ(one_line("a\r\nb\x1B[0m\u2028é\xFF"), "a  b [0m é?"); }

TEST(Words, DigestIsFnv1a) { EXPECT_EQ(digest("foobar"), "85944171f73967e8"); }

TEST(TextFile, TakesUtf8WithOrWithoutItsMark) {
  EXPECT_EQ(decode_text("a", "\xEF\xBB\xBFé\r\nx\ry\n"), "é\nx\ny\n");
  EXPECT_EQ(decode_text("a", "é\u00A0€\U0001F600"), "é €\U0001F600");
  EXPECT_EQ(decode_text("a", ""), "");
}

TEST(TextFile, RefusesAnyOtherEncodingAndSaysHowToSave) {
  for (const auto& [bytes, line] : {std::pair("a\nb\n\xB5s\n"s, 3),  // Windows-1252
                                    {"a\ncaf\xE9"s, 2},
                                    {"\xFF\xFEx\0\n\0"s, 1},  // UTF-16, with its mark and without
                                    {"x\0\n\0"s, 1},
                                    {"\xED\xA0\x80"s, 1}}) {  // a surrogate
    EXPECT_THAT([&] { decode_text("a.csv", bytes); },
                ThrowsMessage<InputError>(HasSubstr(
                    fmt::format("a.csv:{}: this is not UTF-8 text; save the file as UTF-8", line))));
  }
}

TEST(TextFile, OnlyZerosAndAPartOfACharacterAreADamagedEnd) {
  for (std::string bytes : {"café\xC3"s, "café\xF0\x9F\x98"s, "café\0\0"s, "café\xE2\x82\0\0"s}) {
    EXPECT_TRUE(remove_damaged_end(bytes));
    EXPECT_EQ(bytes, "café");
  }
  for (std::string bytes : {""s, "café"s, "M\xFCll"s, "\x80"s}) EXPECT_FALSE(remove_damaged_end(bytes));
}

TEST(Timestamp, EverySpellingIsTheSameInstant) {
  for (const char* text : {"2026-12-27T15:00:00Z",
                           "2026-12-27 15:00:00+00:00",
                           "2026-12-27 15:00:00",
                           "2026-12-27T15:00:00.000Z",
                           "2026-12-27 15:00:00.000000000",
                           "2026-12-27 20:30:00+0530",
                           "2026-12-27 07:00:00-08",
                           "2026-12-28T00:00+09:00",
                           "2026-12-27 15:00:00 UTC",
                           "2026/12/27 15:00",
                           "12/27/2026 15:00",
                           "12/27/26 3:00 PM",
                           "12/27/2026 03:00:00 pm",
                           "27/12/2026 15:00:00",
                           "27.12.2026 15:00",
                           "27.12.26 15:00",
                           "27-12-2026 15:00",
                           "27-Dec-26 15:00",
                           "December 27, 2026 3:00 PM",
                           "46383.625",
                           "46383,625",
                           "1798383600",
                           "1798383600000",
                           "1798383600000000000"}) {
    EXPECT_EQ(canonical_timestamp(text), "2026-12-27T15:00:00Z") << text;
  }
  EXPECT_EQ(canonical_timestamp("2026-12-27"), "2026-12-27T00:00:00Z");
}

TEST(Timestamp, AmbiguousTextIsNotGuessed) {
  for (const char* text :
       {"", "noon", "12", "1/2/2026 9:00", "2026-02-30", "2026-12-27 25:00", "2026-12-27 15:00 CET"}) {
    EXPECT_FALSE(parse_timestamp(text)) << text;
    EXPECT_EQ(canonical_timestamp(text), text);
  }
  EXPECT_TRUE(std::is_lt(compare_timestamps("1/2/2026", "2026-03-01")));
  EXPECT_TRUE(compare_timestamps("1/2/2026", "2026-01-15") == std::partial_ordering::unordered);
}

TEST(TextFile, SaysWhyItCannotRead) {
  const testing::Scratch scratch;
  EXPECT_THAT([&] { read_bytes(scratch.path() / "absent"); },
              ThrowsMessage<InputError>(HasSubstr("No such file")));
  EXPECT_THAT([&] { read_bytes(scratch.path()); }, ThrowsMessage<InputError>(HasSubstr("Is a directory")));
  EXPECT_THAT([&] { read_bytes(scratch.write("long", "12345"), 4); },
              ThrowsMessage<InputError>(HasSubstr("over the limit of 4 B")));
}

}  // namespace
}  // namespace dnnsweep
