#include <algorithm>
#include <cmath>

#include "suite/io/csv.hpp"
#include "suite/io/output.hpp"
#include "suite/io/words.hpp"
#include "suite/results/column_table.hpp"
#include "suite/results/columns.hpp"

namespace dnnsweep {
namespace {

struct ToField {
  std::string operator()(const std::string& text) const { return text; }
  std::string operator()(const OptionalReal& number) const { return csv_real(number); }
  std::string operator()(const OptionalInteger& number) const { return csv_integer(number); }
  std::string operator()(Status status) const { return std::string(name_of(status)); }
  std::string operator()(const std::vector<double>& numbers) const {
    // A list that lacked one of its numbers would be misread or refused.
    if (!std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); })) return {};
    std::string list;
    for (const double number : numbers) list.append(list.empty() ? "" : " ").append(csv_real(number));
    return list;
  }
};

/// The index of `name` in any spelling, or the number of columns if it is absent.
std::size_t index_of(const std::string& name, std::span<const std::string> columns) {
  auto found = std::ranges::find(columns, name);
  if (found == columns.end()) found = std::ranges::find(columns, snake_case(name), snake_case);
  return found - columns.begin();
}

}  // namespace

const std::vector<std::string>& result_columns() {
  static const auto all = [] {
    std::vector<std::string> list{"case"};
    for (const Key key : all_keys) list.emplace_back(name_of(key));
    list.emplace_back("name");
    for (const Column& column : row_columns()) list.emplace_back(column.name);
    list.emplace_back("format");
    return list;
  }();
  return all;
}

std::string result_field(const Row& row, std::size_t column, std::span<const std::string> extra_columns) {
  if (column-- == 0) return row.id.empty() ? row.spec.id() : row.id;
  if (column < all_keys.size()) return to_text(row.spec.get(all_keys[column]));
  column -= all_keys.size();
  if (column-- == 0) return row.spec.name;
  if (column < row_columns().size())
    return std::visit([&](auto member) { return ToField{}(row.*member); }, row_columns()[column].member);
  column -= row_columns().size();
  if (column-- == 0) return csv_integer(results_format);
  for (const auto& [name, value] : row.extras) {
    if (index_of(name, extra_columns) == column) return value;
  }
  return {};
}

std::vector<std::string> result_fields(const Row& row, std::span<const std::string> extra_columns) {
  std::vector<std::string> fields(result_columns().size() + extra_columns.size());
  for (std::size_t column = 0; column < fields.size(); ++column)
    fields[column] = result_field(row, column, extra_columns);
  return fields;
}

std::vector<std::string> extra_columns(std::span<const Row> rows, std::vector<std::string> columns) {
  for (const Row& row : rows) {
    for (const auto& [name, value] : row.extras) {
      if (index_of(name, columns) == columns.size()) columns.push_back(name);
    }
  }
  return columns;
}

std::vector<std::string> extra_columns(std::span<const Row* const> rows) {
  std::vector<std::string> columns;
  for (const Row* row : rows) columns = extra_columns({row, 1}, std::move(columns));
  return columns;
}

std::string result_line(const Row& row, std::span<const std::string> extra_columns) {
  return csv_line(result_fields(row, extra_columns));
}

std::string result_header(std::span<const std::string> extra_columns) {
  std::vector<std::string> names = result_columns();
  names.insert(names.end(), extra_columns.begin(), extra_columns.end());
  return csv_line(names);
}

std::string format_results(std::span<const Row> rows) {
  const std::vector<std::string> extra = extra_columns(rows);
  std::string text = result_header(extra);
  for (const Row& row : rows) text += result_line(row, extra);
  return text;
}

void write_results(const std::filesystem::path& path, std::span<const Row* const> rows, const Warn& warn) {
  constexpr std::size_t part_bytes = 1 << 18;
  const std::vector<std::string> extra = extra_columns(rows);
  std::string part;
  auto next = rows.begin();
  write_output(path, result_header(extra), warn, [&]() -> std::string_view {
    for (part.clear(); next != rows.end() && part.size() < part_bytes; ++next)
      part += result_line(**next, extra);
    return part;
  });
}

}  // namespace dnnsweep
