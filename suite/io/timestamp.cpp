#include "suite/io/timestamp.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <span>

#include "suite/io/quantity.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

namespace chrono = std::chrono;
using namespace std::chrono_literals;

using Formats = std::span<const char* const>;

// Formats of strptime.
constexpr std::array year_first{"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"};
constexpr std::array unambiguous{"%d.%m.%Y", "%d-%b-%Y", "%d %b %Y", "%b %d, %Y"};
constexpr std::array day_first{"%d/%m/%Y", "%d-%m-%Y"};
constexpr std::array month_first{"%m/%d/%Y", "%m-%d-%Y"};
constexpr std::array times_of_day{"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M"};
constexpr std::array zones{"%z", " UTC%z", " GMT%z", " UTC", " GMT"};

/// Reads the start of `text` by the first format that fits, and moves `text` past it.
std::optional<std::tm> take(const char*& text, Formats formats) {
  for (const char* format : formats) {
    std::tm fields{};
    if (const char* rest = strptime(text, format, &fields)) {
      text = rest;
      return fields;
    }
  }
  return std::nullopt;
}

/// What follows a date, as the time since that date's midnight in UTC.
std::optional<chrono::microseconds> read_time_of_day(const char* text) {
  if (*text == '\0') return 0us;
  if (*text == 'T' || *text == ',') ++text;
  const auto time = take(text, times_of_day);
  if (!time) return std::nullopt;
  chrono::microseconds since = time->tm_hour * 1h + time->tm_min * 1min + time->tm_sec * 1s;
  if (*text == '.' || *text == ',') {
    chrono::microseconds unit = 1s;
    for (++text; *text >= '0' && *text <= '9'; ++text) since += (*text - '0') * (unit /= 10);
  }
  if (const auto zone = take(text, zones)) since -= zone->tm_gmtoff * 1s;
  return *text == '\0' ? std::optional(since) : std::nullopt;
}

std::optional<Instant> read_date(const char* text, Formats formats, bool short_years = true) {
  const auto fields = take(text, formats);
  if (!fields) return std::nullopt;
  int year = fields->tm_year + 1900;
  if (short_years && year < 100) year += 2000;
  const auto date = chrono::year(year) / (fields->tm_mon + 1) / fields->tm_mday;
  const auto time = read_time_of_day(text);
  if (year < 1970 || !date.ok() || !time) return std::nullopt;
  return chrono::sys_days(date) + *time;
}

/// The number's magnitude determines its unit, as all these times lie between 2001 and 2100.
std::optional<Instant> read_number(std::string text) {
  std::ranges::replace(text, ',', '.');
  const auto number = parse_real(text);
  if (!number) return std::nullopt;
  constexpr double days_from_1900_to_1970 = 25'569;  // as spreadsheets count them
  for (const double seconds : {std::round((*number - days_from_1900_to_1970) * 86'400), *number,
                               *number / 1e3, *number / 1e6, *number / 1e9}) {
    if (seconds > 1e9 && seconds < 4.1e9)
      return Instant(chrono::round<chrono::microseconds>(Seconds(seconds)));
  }
  return std::nullopt;
}

/// The instant if the day comes first, and that if the month does. They are equal if only one order is
/// possible.
std::optional<std::array<Instant, 2>> readings_of(std::string_view written) {
  const std::string text(trimmed(written));
  auto only = read_date(text.c_str(), year_first, false);
  if (!only) only = read_date(text.c_str(), unambiguous);
  if (!only) only = read_number(text);
  if (only) return std::array{*only, *only};
  const auto by_day = read_date(text.c_str(), day_first);
  const auto by_month = read_date(text.c_str(), month_first);
  if (!by_day && !by_month) return std::nullopt;
  return std::array{by_day ? *by_day : *by_month, by_month ? *by_month : *by_day};
}

std::string format_utc(std::time_t time, const char* format) {
  std::tm fields{};
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, gmtime_r(&time, &fields))};
}

}  // namespace

std::optional<Instant> parse_timestamp(std::string_view text) {
  const auto readings = readings_of(text);
  if (!readings || readings->front() != readings->back()) return std::nullopt;
  return readings->front();
}

std::partial_ordering compare_timestamps(std::string_view a, std::string_view b) {
  const auto first = readings_of(a);
  const auto second = readings_of(b);
  if (!first || !second) return std::partial_ordering::unordered;
  const std::partial_ordering order = first->front() <=> second->front();
  return order == (first->back() <=> second->back()) ? order : std::partial_ordering::unordered;
}

std::string canonical_timestamp(std::string_view text) {
  const bool is_canonical = text.size() == 20 && text[4] == '-' && text[10] == 'T' && text.back() == 'Z';
  const auto instant = is_canonical ? std::nullopt : parse_timestamp(text);
  if (!instant || instant->time_since_epoch() % 1s != 0s) return std::string(text);
  return format_utc(instant->time_since_epoch() / 1s, "%FT%TZ");
}

std::string utc_now(const char* format) { return format_utc(std::time(nullptr), format); }

}  // namespace dnnsweep
