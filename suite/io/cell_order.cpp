#include "suite/io/cell_order.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <variant>

#include "suite/io/input_error.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

/// A long double holds every 63-bit integer exactly.
using Comparable = std::variant<long double, std::string>;

Comparable comparable(std::string_view cell) {
  cell = trimmed(cell);
  if (const auto integer = parse_integer(cell)) return static_cast<long double>(*integer);
  if (const auto real = parse_real(cell)) return *real;
  return lower_case(cell);
}

}  // namespace

std::size_t find_column(std::span<const std::string> columns, std::string_view name, std::string_view place) {
  const auto found = std::ranges::find(columns, snake_case(name), snake_case);
  if (found != columns.end()) return found - columns.begin();
  const std::vector<std::string_view> names(columns.begin(), columns.end());
  const auto meant = nearest(name, names);
  throw InputError(one_line(fmt::format("{}: there is no column {}; {}", place, in_quotes(name),
                                        meant ? fmt::format("did you mean '{}'?", *meant)
                                              : fmt::format("there are {}", fmt::join(names, ", ")))));
}

Condition::Condition(const std::string& text, std::span<const std::string> columns)
    : place_("--where " + one_line(text)) {
  const std::size_t start = std::min(text.find_first_of("<>=!~"), text.size());
  relation_ = text.substr(start, text.find_first_not_of("<>=!~", start) - start);
  value_ = lower_case(trimmed(text.substr(start + relation_.size())));
  if (std::ranges::count(std::array{"<", "<=", ">", ">=", "=", "==", "!=", "~"}, relation_) == 0)
    throw InputError(place_ +
                     ": write a column, one of < <= > >= = != ~, and a value, in quotes as in 'p99_ms<50'");
  column_ = find_column(columns, text.substr(0, start), place_);
}

bool Condition::compares_numbers() const { return relation_ != "~" && parse_real(value_); }

bool Condition::holds_for(std::string_view cell) const {
  if (relation_ == "~") return lower_case(cell).find(value_) != std::string::npos;
  const Comparable own = comparable(cell), given = comparable(value_);
  if (relation_ == "!=") return own != given;
  if (relation_[0] == '=') return own == given;
  if (trimmed(cell).empty()) return false;
  if (own.index() < given.index())
    throw InputError(fmt::format("{}: the column has numbers, and {} is not one", place_, in_quotes(value_)));
  if (own.index() > given.index()) return false;
  return own == given ? relation_.ends_with('=') : (own < given) == (relation_[0] == '<');
}

SortKey::SortKey(std::string_view text, std::span<const std::string> columns)
    : descends(text.starts_with('-')),
      column(find_column(columns, text.substr(descends ? 1 : 0), "--sort")) {}

std::vector<std::size_t> sorted_order(std::span<const Cells> rows, std::span<const SortKey> keys) {
  std::vector<std::size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  for (const SortKey& key : keys | std::views::reverse) {
    std::vector<Comparable> values;
    values.reserve(rows.size());
    for (const Cells& row : rows) values.push_back(comparable(row[key.column]));
    std::ranges::stable_sort(order, [&](std::size_t a, std::size_t b) {
      return key.descends ? values[b] < values[a] : values[a] < values[b];
    });
    std::ranges::stable_partition(order, [&](std::size_t row) { return !rows[row][key.column].empty(); });
  }
  return order;
}

}  // namespace dnnsweep
