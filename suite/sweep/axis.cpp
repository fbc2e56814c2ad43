#include "suite/sweep/axis.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "suite/io/quantity.hpp"
#include "suite/io/words.hpp"
#include "suite/sweep/spelling.hpp"

namespace dnnsweep {
namespace {

using Kind = Yaml::Kind;

constexpr std::int64_t most_whole = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t most_rates_in_a_range = 10'000;

std::string not_that(const Yaml& node) {
  const bool comma = node.text.find(',') != std::string::npos;
  return fmt::format("not {}{}", in_quotes(node.text),
                     comma ? "; a list is written [1, 2], and a number without commas" : "");
}

double read_positive(std::string_view name, const Yaml& node) {
  node.expect(Kind::scalar, name);
  const auto number = parse_real(node.text);
  if (!number || *number <= 0)
    node.refuse(fmt::format("{} must be a number above 0, {}", name, not_that(node)));
  return *number;
}

double read_rate(std::string_view name, const Yaml& node) {
  const double rate = read_positive(name, node);
  if (const std::string cause = why_unusable_rate(rate); !cause.empty()) node.refuse(cause);
  return rate;
}

std::string_view read_choice(Key key, const Yaml& node) {
  node.expect(Kind::scalar, name_of(key));
  if (const auto choice = canonical_choice(key, node.text)) return *choice;
  const auto right = nearest(node.text, choices(key));
  const bool comma = node.text.find(',') != std::string::npos;
  std::string advice = right ? fmt::format("; did you mean '{}'?", *right) : "";
  if (comma) advice = "; a list is written [a, b]";
  node.refuse(fmt::format("{} must be one of {}, not {}{}", name_of(key), fmt::join(choices(key), ", "),
                          in_quotes(node.text), advice));
}

struct Range {
  const Yaml& node;
  std::string_view name;
  YamlPtr from, to, step, times;  // without the last two it goes in steps of 1

  [[noreturn]] void refuse(std::string_view cause) const {
    node.refuse(fmt::format("the range of {} {}", name, cause));
  }

  /// How far a step, or a factor's logarithm, goes; it must lead from `first` towards `last`.
  template <class Number>
  double checked_pace(Number first, Number last) const {
    double pace = 1;
    if (const YamlPtr& given = times ? times : step) {
      given->expect(Kind::scalar, times ? "times" : "step");
      const auto number = parse_real(given->text);
      if (!number)
        given->refuse(fmt::format("{} must be a number, {}", times ? "times" : "step", not_that(*given)));
      pace = *number;
    }
    if (times) pace = pace > 0 && first > 0 && last > 0 ? std::log(pace) : 0;
    if (pace == 0 || (pace > 0 ? last < first : last > first)) {
      refuse(fmt::format("never ends: from {}, {} {} does not lead to {}", first, times ? "times" : "step",
                         times ? times->text : (step ? step->text : "1"), last));
    }
    return pace;
  }
};

Range read_range(std::string_view name, const Yaml& node) {
  node.expect_keys(name_list("from", "to", "step", "times"), fmt::format("the range of {}", name));
  Range range{node, name, node.find("from"), node.find("to"), node.find("step"), node.find("times")};
  if (!range.from) range.refuse("needs 'from'");
  if (!range.to) range.refuse("never ends: it needs 'to'");
  if (range.step && range.times) range.refuse("takes 'step' or 'times', but not both");
  return range;
}

/// A long double holds every 63-bit number exactly.
void add_multiples(Axis& axis, const Range& range, std::int64_t first, std::int64_t last) {
  constexpr long double slack = 1e-6L;         // a factor such as 0.1 is not exact in binary
  constexpr std::int64_t most_multiples = 64;  // more cannot all be whole
  const double factor = read_positive("times", *range.times);
  long double value = first;
  for (int count = 0; factor > 1 ? value - last <= slack : last - value <= slack; ++count) {
    if (count > most_multiples) range.refuse("never ends: 'times' is too near to 1");
    const long double whole = std::round(value);
    if (std::abs(value - whole) > slack) {
      range.refuse(fmt::format("comes to {:.10g}, which is not a whole number", static_cast<double>(value)));
    }
    axis.add(static_cast<std::int64_t>(whole));
    value = whole * factor;
  }
}

void add_wholes(Axis& axis, const WholeKey& key, const Range& range) {
  const std::int64_t first = read_whole(key, *range.from);
  const std::int64_t last = read_whole(key, *range.to);
  range.checked_pace(first, last);
  if (range.times) return add_multiples(axis, range, first, last);
  const std::int64_t step = range.step ? read_whole({"step", -most_whole, most_whole}, *range.step) : 1;
  const std::int64_t steps = (last - first) / step;
  if (steps >= most_whole / 2 - axis.size()) range.refuse("has more values than can be counted");
  axis.add(first, step, steps + 1);
}

void add_rates(Axis& axis, const Range& range) {
  const double first = read_rate(range.name, *range.from);
  const double last = read_rate(range.name, *range.to);
  if (!range.step && !range.times) range.refuse("needs 'step' or 'times'");
  const double pace = range.checked_pace(first, last);
  const double steps = std::floor((range.times ? std::log(last / first) : last - first) / pace + 1e-9);
  if (steps >= most_rates_in_a_range || axis.size() > 100 * most_rates_in_a_range) {
    range.refuse(fmt::format("is over the limit of {}", counted(most_rates_in_a_range, "value")));
  }
  axis.add(first);
  for (int i = 1; i <= static_cast<int>(steps); ++i) {
    const double rate = range.times ? first * std::exp(i * pace) : first + i * pace;
    // Rounded, so that it is the same case as the rate written out.
    const double rounded = parse_real(fmt::format("{:.12g}", rate)).value_or(last);
    axis.add(std::clamp(rounded, std::min(first, last), std::max(first, last)));
  }
}

/// Lists may hold lists, so that aliases of them can be joined.
void for_each_item(std::string_view name, const Yaml& node, const std::function<void(const Yaml&)>& take) {
  if (node.kind != Kind::list) return take(node);
  node.expect(Kind::list, name);
  for (const YamlPtr& item : node.items) for_each_item(name, *item, take);
}

}  // namespace

void Axis::add(const Value& first, std::int64_t step, std::int64_t count) {
  runs_.push_back({first, step, count, size()});
  if (count == 1) {
    singles_.insert(first);
  } else {
    ranges_.push_back(runs_.back());
  }
}

Value Axis::operator[](std::int64_t index) const {
  const Run& run = *std::prev(std::ranges::upper_bound(runs_, index, {}, &Run::before));
  if (run.count == 1) return run.first;
  return std::get<std::int64_t>(run.first) + (index - run.before) * run.step;
}

Value Axis::smallest() const {
  Value least = runs_.front().first;
  for (const Run& run : runs_) least = std::min({least, run.first, (*this)[run.before + run.count - 1]});
  return least;
}

Value Axis::largest() const {
  Value most;
  for (const Run& run : runs_) most = std::max({most, run.first, (*this)[run.before + run.count - 1]});
  return most;
}

bool Axis::contains(const Value& value) const {
  const auto* whole = std::get_if<std::int64_t>(&value);
  if (singles_.contains(value)) return true;
  return whole && std::ranges::any_of(ranges_, [&](const Run& run) {
           const std::int64_t offset = *whole - std::get<std::int64_t>(run.first);
           return offset % run.step == 0 && offset / run.step >= 0 && offset / run.step < run.count;
         });
}

std::string why_unusable_rate(double rate) {
  using Limits = std::numeric_limits<float>;  // workers flush denormals to zero
  if (rate >= Limits::min() && rate <= Limits::max()) return {};
  return fmt::format("learning_rate {} is {} in fp32; it must be from 1.2e-38 to 3.4e38", rate,
                     rate < 1 ? "zero" : "infinite");
}

std::int64_t read_whole(const WholeKey& key, const Yaml& node) {
  node.expect(Kind::scalar, key.name);
  const auto number = parse_integer(node.text);
  if (number && *number >= key.least && *number <= key.most) return *number;
  const std::string limits = key.least < 0 ? "" : fmt::format(" from {} to {}", key.least, key.most);
  node.refuse(fmt::format("{} must be a whole number{}, {}", key.name, limits, not_that(node)));
}

Axis read_axis(const WholeKey& key, const Yaml& node) {
  Axis axis;
  for_each_item(key.name, node, [&](const Yaml& item) {
    if (item.kind == Kind::map) return add_wholes(axis, key, read_range(key.name, item));
    axis.add(read_whole(key, item));
  });
  return axis;
}

Axis read_axis(Key key, const Yaml& node) {
  const std::string_view name = name_of(key);
  if (key == Key::seed) return read_axis({name, 0, most_whole}, node);
  if (key != Key::learning_rate && choices(key).empty()) {
    return read_axis({name, 1, std::numeric_limits<std::int32_t>::max()}, node);
  }
  Axis axis;
  for_each_item(name, node, [&](const Yaml& item) {
    if (key != Key::learning_rate) return axis.add(read_choice(key, item));
    if (item.kind == Kind::map) return add_rates(axis, read_range(name, item));
    axis.add(read_rate(name, item));
  });
  return axis;
}

}  // namespace dnnsweep
