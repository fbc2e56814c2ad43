#include "suite/results/excerpt.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <unordered_map>

#include "models/labels.hpp"
#include "suite/io/cell_order.hpp"
#include "suite/io/csv.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/words.hpp"
#include "suite/results/column_table.hpp"
#include "suite/results/redactor.hpp"

namespace dnnsweep {
namespace {

constexpr const char* file_column = "input_file";
constexpr auto result_figures = name_list("step_ms", "p99_ms", "examples_per_s", "tokens_per_s",
                                          "examples_per_dollar", "examples_per_joule");
constexpr auto profile_figures = name_list("node", "direction", "time_ms", "share", "shapes", "kernel");

bool contains(const auto& items, const auto& item) { return std::ranges::find(items, item) != items.end(); }

/// Such a column may look like numbers, as a driver's version does.
bool holds_text(std::string_view name) {
  const auto found = std::ranges::find(row_columns(), name, &Column::name);
  return name == file_column || name == "name" ||
         (found != row_columns().end() && (std::holds_alternative<std::string Row::*>(found->member) ||
                                           std::holds_alternative<InternedString Row::*>(found->member)));
}

/// A user's own text in place of an id stays as it is.
std::string shortened(const std::string& id, const Case& spec) {
  return spec.name.empty() && id != spec.id() ? id : label_of(spec);
}

/// A name is one part, although it may have slashes.
std::vector<std::string_view> parts_of(std::string_view label, std::string_view name) {
  if (name.empty()) return split(label, '/');
  std::vector<std::string_view> parts = split(label.substr(name.size() + 1), '/');
  parts.insert(parts.begin(), name);
  return parts;
}

/// Moves the parts that all the labels of the first column have to a column before it.
void extract_common_parts(Table& table, std::span<const Case* const> cases) {
  const std::string first = table.rows.front()[0];
  std::vector<std::string_view> common = parts_of(first, cases.front()->name);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const auto parts = parts_of(table.rows[i][0], cases[i]->name);
    std::erase_if(common, [&](std::string_view part) { return !contains(parts, part); });
  }
  const std::string label = fmt::to_string(fmt::join(common, " "));
  table.columns.emplace(table.columns.begin(), "", ColumnRole::label);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    Cells& row = table.rows[i];
    auto parts = parts_of(row[0], cases[i]->name);
    std::erase_if(parts, [&](std::string_view part) { return contains(common, part); });
    row[0] = fmt::to_string(fmt::join(parts, " "));
    row.insert(row.begin(), label);
  }
}

}  // namespace

Excerpt::Excerpt(std::span<InputFile> files)
    : files_(files), inputs_(files), columns_(inputs_.columns()), shown_(inputs_.size()) {
  std::iota(shown_.begin(), shown_.end(), 0);
  std::vector<std::string> names;
  for (const InputFile& file : files) {
    if (!file.profiles.empty() && !of_profiles())
      throw InputError(file.name + ": results and profiles cannot be shown together");
    names.push_back(file.name);
  }
  name_files(names);
}

std::size_t Excerpt::column(std::string_view name) const { return find_column(columns_, name, "--columns"); }

std::size_t Excerpt::set_column(const std::string& name, Cells cells) {
  const std::size_t index = std::ranges::find(columns_, name, snake_case) - columns_.begin();
  if (index == columns_.size()) columns_.push_back(name);
  added_[index] = std::move(cells);
  return index;
}

void Excerpt::name_files(const std::vector<std::string>& names) {
  Cells cells;
  for (std::size_t i = 0; i < files_.size(); ++i) {
    cells.insert(cells.end(), files_[i].rows.size(), names[i]);
    for (const Profile& profile : files_[i].profiles)
      cells.insert(cells.end(), profile.operations.size(), names[i]);
  }
  set_column(file_column, std::move(cells));
}

void Excerpt::add_column(const std::string& name, Cells cells) {
  used_.push_back(set_column(name, std::move(cells)));
}

void Excerpt::use(std::size_t column, const Warn& warn) {
  if (contains(used_, column)) return;
  used_.push_back(column);
  if (!added_.contains(column)) inputs_.warn_if_empty(column, warn);
}

std::string Excerpt::cell(std::size_t row, std::size_t column) const {
  const auto added = added_.find(column);
  return added == added_.end() ? inputs_.cell(row, column) : added->second[row];
}

void Excerpt::filter(std::span<const std::string> conditions, const Warn& warn) {
  for (const std::string& text : conditions) {
    const Condition condition(text, columns_);
    use(condition.column(), warn);
    std::erase_if(shown_,
                  [&](std::size_t row) { return !condition.holds_for(cell(row, condition.column())); });
  }
}

void Excerpt::sort(std::span<const std::string> keys, const Warn& warn) {
  std::vector<SortKey> parsed;
  std::vector<Cells> values(shown_.size());
  for (const std::string& text : keys) {
    SortKey& key = parsed.emplace_back(text, columns_);
    use(key.column, warn);
    for (std::size_t i = 0; i < shown_.size(); ++i) values[i].push_back(cell(shown_[i], key.column));
    key.column = parsed.size() - 1;
  }
  Indices order = sorted_order(values, parsed);
  for (std::size_t& index : order) index = shown_[index];
  shown_ = std::move(order);
}

void Excerpt::keep_first(std::size_t count) { shown_.resize(std::min(count, size())); }

void Excerpt::choose_columns(std::span<const std::string> names) {
  for (const std::string& name : names) chosen_.push_back(column(name));
}

std::string Excerpt::csv(std::size_t first, std::size_t count) const {
  Indices columns = chosen_;
  for (std::size_t index = 0; chosen_.empty() && index < columns_.size(); ++index) {
    if (index < inputs_.columns().size() || columns_[index] != file_column) columns.push_back(index);
  }
  // Line by line, as a Table of all the cells would take several times the memory of the text.
  Cells line(columns.size());
  std::ranges::transform(columns, line.begin(), [&](std::size_t index) { return columns_[index]; });
  std::string text = first == 0 ? csv_line(line) : "";
  for (const std::size_t row : shown_ | std::views::drop(first) | std::views::take(count)) {
    std::ranges::transform(columns, line.begin(), [&](std::size_t index) { return cell(row, index); });
    text += csv_line(line);
  }
  return text;
}

// All the files' rows count, so that a row is also told from those that were filtered out.
Excerpt::Indices Excerpt::distinguishing_columns() const {
  const auto text_of = [&](std::size_t row, std::size_t index) {
    // The cores that a run happened to get are no difference, but a card is.
    return columns_[index] == "device_id" ? machine_of(*inputs_.rows()[row]) : cell(row, index);
  };
  // For each row, the first row that agrees with it in the columns so far.
  Indices first_alike(inputs_.size());
  const auto split_by = [&](const Indices& alike, std::string_view name) {
    const std::size_t index = column(name);
    std::unordered_map<std::string, std::size_t> firsts;
    Indices finer = alike;
    for (std::size_t row = 0; row < alike.size(); ++row) {
      if (text_of(row, index) == text_of(alike[row], index)) continue;
      finer[row] =
          firsts.try_emplace(fmt::format("{} {}", alike[row], text_of(row, index)), row).first->second;
    }
    return finer;
  };
  for (const char* name : {"case", "backend", "device", "threads"}) first_alike = split_by(first_alike, name);
  if (!of_profiles()) first_alike = split_by(first_alike, "host");

  Indices columns;
  const auto add_if_differing = [&](std::string_view name, const Indices& among) {
    if (split_by(among, name) == among) return;
    columns.push_back(column(name));
    first_alike = split_by(first_alike, name);
  };
  const Indices same_platform = first_alike;
  if (of_profiles()) {
    add_if_differing("library", same_platform);
  } else {
    for (const char* name : {"device_id", "tags", "library", "driver", "isa", "environment"})
      add_if_differing(name, same_platform);
    add_if_differing("time", first_alike);
  }
  add_if_differing(file_column, first_alike);
  return columns;
}

Table Excerpt::table_of(const Indices& columns, const Screen& screen) const {
  Table table{{}, std::vector(size(), Cells(columns.size()))};
  for (std::size_t i = 0; i < columns.size(); ++i) {
    for (std::size_t row = 0; row < size(); ++row) table.rows[row][i] = cell(shown_[row], columns[i]);
    std::string title = columns_[columns[i]];
    const auto is_number = [&](const Cells& row) { return row[i].empty() || parse_real(row[i]); };
    const auto is_fraction = [&](const Cells& row) { return contains(row[i], '.'); };
    const bool numbers = !holds_text(title) && std::ranges::all_of(table.rows, is_number);
    if (numbers && std::ranges::any_of(table.rows, is_fraction)) {
      for (Cells& row : table.rows) row[i] = row[i].empty() ? "" : format_number(*parse_real(row[i]));
    }
    if (screen.is_terminal()) std::ranges::replace(title, '_', ' ');  // so that it can wrap
    table.columns.emplace_back(title, numbers ? Align::right : Align::left);
  }
  return table;
}

Table Excerpt::table(const Screen& screen) const {
  if (!chosen_.empty() || shown_.empty()) return table_of(chosen_, screen);
  const std::vector<const Row*>& rows = inputs_.rows();
  Indices columns{column("case"), column("backend"), column("device")};
  const auto on_other_host = [&](const Row* row) { return row->host != rows.front()->host; };
  if (!of_profiles() && (screen.is_terminal() || std::ranges::any_of(rows, on_other_host)))
    columns.push_back(column("host"));
  columns.push_back(column("threads"));
  std::ranges::copy(distinguishing_columns(), std::back_inserter(columns));
  const std::size_t labels_end = columns.size();
  for (const std::string_view name : of_profiles() ? profile_figures : result_figures)
    columns.push_back(column(name));
  const auto is_not_ok = [&](std::size_t row) { return rows[row]->status != Status::ok; };
  if (!of_profiles() && std::ranges::any_of(shown_, is_not_ok)) columns.push_back(column("status"));
  for (const std::size_t index : used_) {
    const auto key = from_name<Key>(columns_[index]);
    const auto lacks_key = [&](std::size_t row) { return name_stands_for(inputs_.case_of(row), *key); };
    const bool is_in_label = key ? std::ranges::none_of(shown_, lacks_key) : columns_[index] == "name";
    if (!contains(columns, index) && !is_in_label) columns.push_back(index);
  }

  Table table = table_of(columns, screen);
  std::vector<const Case*> cases;
  for (Cells& row : table.rows) {
    cases.push_back(&inputs_.case_of(shown_[cases.size()]));
    row[0] = shortened(row[0], *cases.back());
  }
  for (std::size_t i = 1; i < labels_end; ++i) {
    const bool is_long = contains(name_list("library", "environment"), columns_[columns[i]]);
    table.columns[i].role = is_long ? ColumnRole::note : ColumnRole::label;
  }
  if (screen.is_terminal()) extract_common_parts(table, cases);
  return table;
}

std::string Excerpt::text(const Screen& screen) const { return table(screen).text(screen); }

std::string Excerpt::markdown() {
  Redactor redactor;
  std::vector<std::string> names;
  for (InputFile& file : files_) {
    names.push_back(file.name);
    for (Profile& profile : file.profiles) redactor.apply(profile);
    for (Row& row : file.rows) {
      auto extras = std::move(row.extras);  // they show only where the user names them
      for (auto& [name, value] : extras) value = redactor.text(value);
      row.extras = {};
      redactor.apply(row);
      row.extras = std::move(extras);
    }
  }
  inputs_ = InputTable(files_);
  name_files(shareable_names(names));
  return table({}).markdown();
}

}  // namespace dnnsweep
