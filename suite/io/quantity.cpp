#include "suite/io/quantity.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

constexpr double minute = 60;
constexpr double hour = 60 * minute;
constexpr double day = 24 * hour;

bool is_digit(char each) { return each >= '0' && each <= '9'; }

template <class Number>
std::optional<Number> parse_all(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

/// Without what from_chars does not take: spaces around it, a plus sign, and "_" between digits.
std::string bare_number(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  std::string bare;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool inner = i > 0 && i + 1 < text.size();
    if (text[i] != '_' || !inner || !is_digit(text[i - 1]) || !is_digit(text[i + 1])) bare += text[i];
  }
  return bare;
}

std::optional<double> seconds_in(std::string_view unit) {
  struct Unit {
    std::string_view spellings;
    double seconds;
  };
  constexpr std::array<Unit, 6> units{{{"us µs μs microsecond microseconds", 1e-6},
                                       {"ms msec millisecond milliseconds", 1e-3},
                                       {"s sec secs second seconds", 1},
                                       {"m min mins minute minutes", minute},
                                       {"h hr hrs hour hours", hour},
                                       {"d day days", day}}};
  for (const auto& [spellings, seconds] : units) {
    if (std::ranges::count(split(spellings, ' '), unit) != 0) return seconds;
  }
  return std::nullopt;
}

/// To three significant digits, so that 999.7 is known to need the next unit.
double rounded(double value) { return parse_all<double>(fmt::format("{:.2e}", value)).value_or(value); }

std::string with_prefix(double value, std::span<const std::string_view> units) {
  std::size_t unit = 0;
  for (; std::abs(rounded(value)) >= 1000 && unit + 1 < units.size(); ++unit) value /= 1000;
  const bool integer = unit == 0 && value == std::round(value);
  return (integer ? fmt::format("{:.0f}", value) : format_number(value)).append(units[unit]);
}

std::string in_two_units(double small_ones, std::string_view small, std::int64_t ratio,
                         std::string_view big) {
  const std::int64_t count = std::llround(small_ones);
  const std::string text = fmt::format("{} {}", fmt::group_digits(count / ratio), big);
  return count % ratio == 0 ? text : fmt::format("{} {} {}", text, count % ratio, small);
}

}  // namespace

std::optional<double> parse_real(std::string_view text) {
  auto number = parse_all<double>(text);
  if (!number) number = parse_all<double>(bare_number(text));
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  if (const auto plain = parse_all<std::int64_t>(text)) return plain;
  const auto real = parse_real(text);
  if (!real || std::abs(*real) > 1e19) return std::nullopt;
  if (*real == 0) return 0;

  // A double has too few bits, so the point is moved in the text.
  std::string digits = bare_number(text);
  std::int64_t exponent = 0;
  if (const auto e = digits.find_first_of("eE"); e != std::string::npos) {
    exponent = parse_all<std::int64_t>(bare_number(digits.substr(e + 1))).value_or(0);
    digits.resize(e);
  }
  if (const auto point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    exponent -= static_cast<std::int64_t>(digits.size() - point);
  }
  for (; exponent < 0 && digits.ends_with('0'); ++exponent) digits.pop_back();
  if (exponent < 0) return std::nullopt;
  return parse_all<std::int64_t>(digits.append(exponent, '0'));
}

std::optional<Seconds> parse_duration(std::string_view text) {
  if (parse_real(text) == 0.0) return Seconds(0);
  const std::string bare = lower_case(bare_number(text));
  std::string_view rest = bare;
  double total = 0;
  do {
    double count = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), count);
    if (error != std::errc{} || count < 0) return std::nullopt;
    rest.remove_prefix(end - rest.data());
    const std::string_view unit = rest.substr(0, rest.find_first_of("0123456789"));
    const auto seconds = seconds_in(trimmed(unit));
    if (!seconds) return std::nullopt;
    total += *seconds < 1 ? count / std::round(1 / *seconds) : count * *seconds;  // 100ms is exactly 0.1
    rest.remove_prefix(unit.size());
  } while (!rest.empty());
  return std::isfinite(total) ? std::optional(Seconds(total)) : std::nullopt;
}

std::optional<std::int64_t> parse_bytes(std::string_view text) {
  const std::string lower = lower_case(trimmed(text));
  const std::size_t unit = lower.find_first_of("kmgt");
  if (unit == std::string::npos) return std::nullopt;
  const std::string_view rest = std::string_view(lower).substr(unit + 1);
  const auto number = parse_real(trimmed(lower.substr(0, unit)));
  if (!number || !(rest.empty() || rest == "b" || rest == "i" || rest == "ib")) return std::nullopt;
  const double bytes =
      *number * std::pow(rest.starts_with('i') ? 1024 : 1000, std::string_view(" kmgt").find(lower[unit]));
  return bytes >= 1 && bytes < 0x1p63 ? std::optional(static_cast<std::int64_t>(bytes)) : std::nullopt;
}

std::string format_number(double value) {
  if (value == 0) return "0";
  if (!std::isfinite(value)) return fmt::to_string(value);
  const int decimals = 2 - static_cast<int>(std::floor(std::log10(std::abs(rounded(value)))));
  std::string text = fmt::format("{:.{}f}", value, std::max(decimals, 0));
  for (auto at = std::ssize(text) - 3; decimals < 0 && at > (value < 0 ? 1 : 0); at -= 3)
    text.insert(at, ",");
  return text;
}

std::string format_count(double count) {
  constexpr std::array<std::string_view, 7> units{"", " k", " M", " G", " T", " P", " E"};
  return with_prefix(count, units);
}

std::string format_bytes(double bytes) {
  constexpr std::array<std::string_view, 7> units{" B", " kB", " MB", " GB", " TB", " PB", " EB"};
  return with_prefix(bytes, units);
}

std::string format_duration(Seconds duration) {
  const double seconds = duration.count();
  if (seconds <= 0) return "0 s";
  if (seconds < 0.9995) return fmt::format("{:.3g} ms", seconds * 1000);
  if (seconds < minute - 0.5) return fmt::format("{:.2g} s", seconds);
  if (seconds < hour - 0.5) return in_two_units(seconds, "s", 60, "min");
  if (seconds < day - minute / 2) return in_two_units(seconds / minute, "min", 60, "h");
  if (seconds < 1000 * day) return in_two_units(seconds / hour, "h", 24, "d");
  return format_number(seconds / day) + " d";
}

}  // namespace dnnsweep
