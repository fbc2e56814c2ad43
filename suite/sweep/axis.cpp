#include "suite/sweep/axis.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <ranges>

#include "suite/io/quantity.hpp"
#include "suite/io/spelling.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

using Kind = Yaml::Kind;

constexpr std::int64_t max_integer = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t max_reals_in_a_range = 10'000;

std::string describe_bad_number(const Yaml& node) {
  const bool comma = node.text.find(',') != std::string::npos;
  return fmt::format("not {}{}", in_quotes(node.text),
                     comma ? "; a list is written [1, 2], and a number without commas" : "");
}

/// Workers compute in fp32 and flush denormals to zero.
std::string fp32_range_error(std::string_view name, double number) {
  using Limits = std::numeric_limits<float>;
  if (number >= Limits::min() && number <= Limits::max()) return {};
  return fmt::format("{} {} is {} in fp32; it must be from 1.2e-38 to 3.4e38", name, number,
                     number < 1 ? "zero" : "infinite");
}

double read_real(std::string_view name, const Yaml& node) {
  node.expect(Kind::scalar, name);
  const auto number = parse_real(node.text);
  if (!(number > 0))
    node.refuse(fmt::format("{} must be a number above 0, {}", name, describe_bad_number(node)));
  if (const std::string cause = fp32_range_error(name, *number); !cause.empty()) node.refuse(cause);
  return *number;
}

Value read_choice(const KeyInfo& key, const Yaml& node) {
  node.expect(Kind::scalar, key.name);
  if (const auto choice = canonical_choice(key.type, node.text)) return *choice;
  const bool comma = node.text.find(',') != std::string::npos;
  const std::string advice = comma ? "; a list is written [a, b]" : suggestion(node.text, key.type.choices());
  node.refuse(fmt::format("{} must be one of {}, not {}{}", key.name, fmt::join(key.type.choices(), ", "),
                          in_quotes(node.text), advice));
}

struct Range {
  const Yaml& node;
  std::string_view name;
  YamlPtr from, to, step, times;  // without the last two it goes in steps of 1

  [[noreturn]] void refuse(std::string_view cause) const {
    node.refuse(fmt::format("the range of {} {}", name, cause));
  }

  /// The step, or the logarithm of the factor. It must lead from `first` towards `last`.
  template <class Number>
  double checked_step(Number first, Number last) const {
    double increment = 1;
    if (const YamlPtr& given = times ? times : step) {
      given->expect(Kind::scalar, times ? "times" : "step");
      const auto number = parse_real(given->text);
      if (!number)
        given->refuse(
            fmt::format("{} must be a number, {}", times ? "times" : "step", describe_bad_number(*given)));
      increment = *number;
    }
    if (times) increment = increment > 0 && first > 0 && last > 0 ? std::log(increment) : 0;
    if (increment == 0 || (increment > 0 ? last < first : last > first)) {
      refuse(fmt::format("never ends: from {}, {} {} does not lead to {}", first, times ? "times" : "step",
                         times ? times->text : (step ? step->text : "1"), last));
    }
    return increment;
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

/// For a range whose step has been checked. A long double holds every 63-bit number exactly.
void add_multiples(Axis& axis, const Range& range, std::int64_t first, std::int64_t last) {
  constexpr long double tolerance = 1e-6L;    // a factor such as 0.1 is not exact in binary
  constexpr std::int64_t max_multiples = 64;  // more cannot all be integers
  const double factor = parse_real(range.times->text).value();
  long double value = first;
  for (int count = 0; factor > 1 ? value - last <= tolerance : last - value <= tolerance; ++count) {
    if (count > max_multiples) range.refuse("never ends: 'times' is too near to 1");
    const long double rounded = std::round(value);
    if (std::abs(value - rounded) > tolerance) {
      range.refuse(fmt::format("comes to {:.10g}, which is not an integer", static_cast<double>(value)));
    }
    axis.add(static_cast<std::int64_t>(rounded));
    value = rounded * factor;
  }
}

void add_integers(Axis& axis, const IntegerKey& key, const Range& range) {
  const std::int64_t first = read_integer(key, *range.from);
  const std::int64_t last = read_integer(key, *range.to);
  range.checked_step(first, last);
  if (range.times) return add_multiples(axis, range, first, last);
  const std::int64_t step = range.step ? read_integer({"step", -max_integer, max_integer}, *range.step) : 1;
  const std::int64_t steps = (last - first) / step;
  if (steps >= max_integer / 2 - axis.size()) range.refuse("has more values than can be counted");
  axis.add(first, step, steps + 1);
}

void add_reals(Axis& axis, const Range& range) {
  const double first = read_real(range.name, *range.from);
  const double last = read_real(range.name, *range.to);
  if (!range.step && !range.times) range.refuse("needs 'step' or 'times'");
  const double increment = range.checked_step(first, last);
  const double steps = std::floor((range.times ? std::log(last / first) : last - first) / increment + 1e-9);
  if (steps >= max_reals_in_a_range || axis.size() > 100 * max_reals_in_a_range) {
    range.refuse(fmt::format("is over the limit of {}", counted(max_reals_in_a_range, "value")));
  }
  const auto real_at = [=, geometric = range.times != nullptr](std::int64_t index) {
    if (index == 0) return first;
    const double distance = static_cast<double>(index) * increment;
    const double number = geometric ? first * std::exp(distance) : first + distance;
    // Rounded, so that it is the same case as the number written out.
    const double rounded = parse_real(fmt::format("{:.12g}", number)).value_or(last);
    return std::clamp(rounded, std::min(first, last), std::max(first, last));
  };
  axis.add(real_at, static_cast<std::int64_t>(steps) + 1);
}

/// Lists may be nested, so that aliases of them can be joined.
void for_each_item(std::string_view name, const Yaml& node, const std::function<void(const Yaml&)>& take) {
  if (node.kind != Kind::list) return take(node);
  node.expect(Kind::list, name);
  for (const YamlPtr& item : node.items) for_each_item(name, *item, take);
}

}  // namespace

Value Axis::Run::operator[](std::int64_t index) const {
  if (index == 0) return first;
  return real_at ? Value(real_at(index)) : Value(std::get<std::int64_t>(first) + index * step);
}

bool Axis::Run::contains(const Value& value) const {
  if (value.index() != first.index()) return false;
  if (real_at) {
    const double sign = real_at(count - 1) < real_at(0) ? -1 : 1;
    return std::ranges::binary_search(std::views::iota(0, static_cast<int>(count)),
                                      sign * std::get<double>(value), {},
                                      [&](int index) { return sign * real_at(index); });
  }
  const std::int64_t offset = std::get<std::int64_t>(value) - std::get<std::int64_t>(first);
  return offset % step == 0 && offset / step >= 0 && offset / step < count;
}

void Axis::append(Run run) {
  if (values_.use_count() > 1) values_ = std::make_shared<Values>(*values_);
  if (run.count == 1) {
    values_->singles.insert(run.first);
  } else {
    values_->ranges.push_back(run);
  }
  values_->runs.push_back(std::move(run));
}

void Axis::add(const Value& first, std::int64_t step, std::int64_t count) {
  append({first, step, count, size()});
}

void Axis::add(std::function<double(std::int64_t)> real_at, std::int64_t count) {
  const double first = real_at(0);
  append({first, 0, count, size(), std::move(real_at)});
}

std::int64_t Axis::size() const {
  return values_->runs.empty() ? 0 : values_->runs.back().before + values_->runs.back().count;
}

Value Axis::operator[](std::int64_t index) const {
  const Run& run = *std::prev(std::ranges::upper_bound(values_->runs, index, {}, &Run::before));
  return run[index - run.before];
}

Value Axis::smallest() const {
  Value least = values_->runs.front().first;
  for (const Run& run : values_->runs) least = std::min({least, run.first, run[run.count - 1]});
  return least;
}

Value Axis::largest() const {
  Value most;
  for (const Run& run : values_->runs) most = std::max({most, run.first, run[run.count - 1]});
  return most;
}

bool Axis::contains(const Value& value) const {
  return values_->singles.contains(value) ||
         std::ranges::any_of(values_->ranges, [&](const Run& run) { return run.contains(value); });
}

std::string why_unusable_rate(double rate) { return fp32_range_error(name_of(Key::learning_rate), rate); }

std::int64_t read_integer(const IntegerKey& key, const Yaml& node) {
  node.expect(Kind::scalar, key.name);
  const auto number = parse_integer(node.text);
  if (number && *number >= key.min && *number <= key.max) return *number;
  const std::string limits = key.min < 0 ? "" : fmt::format(" from {} to {}", key.min, key.max);
  node.refuse(fmt::format("{} must be an integer{}, {}", key.name, limits, describe_bad_number(node)));
}

Axis read_axis(const IntegerKey& key, const Yaml& node) {
  Axis axis;
  for_each_item(key.name, node, [&](const Yaml& item) {
    if (item.kind == Kind::map) return add_integers(axis, key, read_range(key.name, item));
    axis.add(read_integer(key, item));
  });
  return axis;
}

Axis read_batches(std::string_view name, const Yaml& node) {
  const IntegerKey key{name, 1, key_info(Key::batch).type.max};
  Axis axis;
  for_each_item(name, node, [&](const Yaml& item) {
    if (item.kind == Kind::map) return add_integers(axis, key, read_range(name, item));
    axis.add(lower_case(item.text) == max_batch ? Value(max_batch) : Value(read_integer(key, item)));
  });
  return axis;
}

Axis read_axis(const KeyInfo& key, const Yaml& node) {
  if (key.name == name_of(Key::batch)) return read_batches(key.name, node);
  if (key.type.kind == ValueType::Kind::integer)
    return read_axis(IntegerKey{key.name, key.type.min, key.type.max}, node);
  Axis axis;
  for_each_item(key.name, node, [&](const Yaml& item) {
    if (key.type.choices) return axis.add(read_choice(key, item));
    if (item.kind == Kind::map) return add_reals(axis, read_range(key.name, item));
    axis.add(read_real(key.name, item));
  });
  return axis;
}

}  // namespace dnnsweep
