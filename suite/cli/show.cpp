// The `show` command: prints, filters and ranks results or profiles.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "suite/cli/commands.hpp"
#include "suite/cli/console.hpp"
#include "suite/cli/no_effect.hpp"
#include "suite/cli/options.hpp"
#include "suite/io/cell_order.hpp"
#include "suite/io/csv.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/output.hpp"
#include "suite/io/text_file.hpp"
#include "suite/io/words.hpp"
#include "suite/results/columns.hpp"
#include "suite/results/destination.hpp"
#include "suite/results/prices.hpp"
#include "suite/results/profile_file.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep show *.csv --where 'p99_ms<50' --sort -examples_per_dollar --top 5
  dnnsweep show a.csv --where status!=ok --columns case,status,message
  dnnsweep show a.csv --where model=cnn --where 'batch>=64' -o cnn.csv
  dnnsweep show operations.csv --sort -time_ms --top 10)";

constexpr auto platform_columns = name_list("backend", "device", "host", "threads");
constexpr auto usual_result_columns = name_list("step_ms", "p99_ms", "examples_per_s", "tokens_per_s",
                                                "examples_per_dollar", "examples_per_joule");
constexpr auto usual_profile_columns = name_list("node", "direction", "time_ms", "share", "shapes", "kernel");

struct ShowRequest {
  std::vector<std::string> files;
  std::vector<std::string> conditions;
  std::vector<std::string> sort;
  std::optional<int> top;
  std::vector<std::string> columns;
  std::vector<std::string> prices;
  std::string output;
  bool overwrite = false;
};

/// The rows of all files as text. The first column is `case`.
struct Sheet {
  std::vector<std::string> columns;
  std::vector<Cells> rows = {};
  bool of_profiles = false;

  std::size_t operator[](std::string_view name) const { return find_column(columns, name, "--columns"); }
  bool varies(std::size_t column) const {
    return std::ranges::any_of(rows, [&](const Cells& row) { return row[column] != rows.front()[column]; });
  }
};

Sheet read_sheet(const ShowRequest& request) {
  Prices prices(request.prices);
  std::vector<Row> results;
  Sheet operations{.columns = profile_columns(), .of_profiles = true};
  for (const std::string& file : request.files) {
    std::string bytes = read_bytes(file);
    if (holds_profiles(bytes)) {
      for (const Profile& profile : parse_profiles(file, std::move(bytes)))
        std::ranges::move(profile_fields(profile), std::back_inserter(operations.rows));
    } else {
      std::ranges::move(parse_results(file, std::move(bytes)), std::back_inserter(results));
    }
    if (!results.empty() && !operations.rows.empty())
      throw InputError(file + ": results and profiles cannot be shown together");
  }
  prices.apply(results);
  prices.warn_of_unused(warn);
  if (!operations.rows.empty()) return operations;
  Sheet sheet{result_columns()};
  const std::vector<std::string> extra = extra_columns(results);
  sheet.columns.insert(sheet.columns.end(), extra.begin(), extra.end());
  for (const Row& row : results) sheet.rows.push_back(result_fields(row, extra));
  return sheet;
}

void warn_if_empty(const Sheet& sheet, std::size_t column) {
  if (std::ranges::any_of(sheet.rows, [&](const Cells& row) { return !row[column].empty(); })) return;
  const std::string& name = sheet.columns[column];
  const bool is_latency = name == "p50_ms" || name == "p90_ms" || name == "p99_ms";
  warn(fmt::format("no row has {}{}", name,
                   is_latency                      ? "; measure it with `run --set latency=5s`"
                   : name == "examples_per_dollar" ? "; give --price DEVICE=AMOUNT"
                                                   : ""));
}

/// Gives the columns that were filtered or sorted by.
std::vector<std::size_t> filter_and_rank(Sheet& sheet, const ShowRequest& request) {
  std::vector<Condition> conditions;
  std::vector<SortKey> keys;
  std::vector<std::size_t> used;
  used.reserve(request.conditions.size() + request.sort.size());
  for (const std::string& text : request.conditions)
    used.push_back(conditions.emplace_back(text, sheet.columns).column());
  for (const std::string& text : request.sort) used.push_back(keys.emplace_back(text, sheet.columns).column);
  for (const std::size_t column : std::set(used.begin(), used.end())) warn_if_empty(sheet, column);
  for (const Condition& condition : conditions)
    std::erase_if(sheet.rows,
                  [&](const Cells& row) { return !condition.holds_for(row[condition.column()]); });
  std::vector<Cells> ranked;
  for (const std::size_t index :
       sorted_order(sheet.rows, keys) | std::views::take(request.top.value_or(INT_MAX)))
    ranked.push_back(std::move(sheet.rows[index]));
  sheet.rows = std::move(ranked);
  return used;
}

std::string as_csv(const Sheet& sheet, const std::vector<std::size_t>& columns) {
  const auto line = [&](const Cells& row) {
    Cells cells;
    for (const std::size_t column : columns) cells.push_back(row[column]);
    return csv_line(columns.empty() ? row : cells);
  };
  std::string text = line(sheet.columns);
  for (const Cells& row : sheet.rows) text += line(row);
  return text;
}

/// Measurements are rounded. Counts and text stay as they are.
std::string as_table(const Sheet& sheet, const std::vector<std::size_t>& columns, const Screen& screen) {
  std::vector<TableColumn> headings;
  std::vector<Cells> rows(sheet.rows.size());
  for (const std::size_t column : columns) {
    const auto is_number = [&](const Cells& row) { return row[column].empty() || parse_real(row[column]); };
    const auto is_fraction = [&](const Cells& row) { return row[column].find('.') != std::string::npos; };
    const bool numbers = std::ranges::all_of(sheet.rows, is_number);
    const bool rounds = numbers && std::ranges::any_of(sheet.rows, is_fraction);
    std::string title = one_line(sheet.columns[column]);
    if (screen.is_terminal()) std::ranges::replace(title, '_', ' ');  // so that it can wrap
    headings.emplace_back(title, numbers ? Align::right : Align::left);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::string& cell = sheet.rows[i][column];
      rows[i].push_back(rounds && !cell.empty() ? format_number(*parse_real(cell)) : one_line(cell));
    }
  }
  return Table{headings, std::move(rows)}.text(screen);
}

/// Removes from the ids the parts that all have, and gives those.
std::string take_common_parts(Sheet& sheet) {
  const std::string first = sheet.rows.front()[0];
  std::vector<std::string_view> common = split(first, '/');
  for (const Cells& row : sheet.rows) {
    const auto parts = split(row[0], '/');
    std::erase_if(common, [&](std::string_view part) { return std::ranges::count(parts, part) == 0; });
  }
  for (Cells& row : sheet.rows) {
    auto parts = split(row[0], '/');
    std::erase_if(parts, [&](std::string_view part) { return std::ranges::count(common, part) != 0; });
    row[0] = fmt::to_string(fmt::join(parts, " "));
  }
  return fmt::to_string(fmt::join(common, " "));
}

/// On a terminal, what all rows share is the title. In a pipe, each row has its id and its platform.
std::string usual_table(Sheet sheet, std::vector<std::size_t> used, const Screen& screen) {
  for (Cells& row : sheet.rows) {
    try {
      row[0] = short_id(Case::from_id(row[0]));
    } catch (const ModelError&) {  // NOLINT(bugprone-empty-catch): a user's own name for the case stays
    }
  }
  std::vector<std::string> title;
  if (screen.is_terminal()) title.push_back(take_common_parts(sheet));
  std::vector<std::size_t> columns{0};
  for (const std::string_view name : platform_columns) {
    if (sheet.of_profiles && name == "host") continue;
    const std::string& value = sheet.rows.front()[sheet[name]];
    if (sheet.varies(sheet[name]) || (!screen.is_terminal() && name != "host")) {
      columns.push_back(sheet[name]);
    } else if (screen.is_terminal() && !value.empty()) {
      title.push_back(name == "threads" ? "threads=" + value : value);
    }
  }
  for (const std::string_view name : sheet.of_profiles ? usual_profile_columns : usual_result_columns)
    columns.push_back(sheet[name]);
  if (!sheet.of_profiles && (sheet.varies(sheet["status"]) || sheet.rows.front()[sheet["status"]] != "ok"))
    used.push_back(sheet["status"]);
  for (const std::size_t column : used) {
    if (std::ranges::count(columns, column) == 0 && !from_name<Key>(sheet.columns[column]))
      columns.push_back(column);
  }
  std::erase(title, "");
  const std::string heading = wrap(one_line(fmt::to_string(fmt::join(title, "; "))), screen);
  return (title.empty() ? "" : paint(heading, Colour::bold, screen) + '\n') +
         as_table(sheet, columns, screen);
}

void show_rows(const ShowRequest& request) {
  warn_of_extension(request.output, "CSV");
  Sheet sheet = read_sheet(request);
  std::vector<std::size_t> columns;
  columns.reserve(request.columns.size());
  for (const std::string& name : request.columns) columns.push_back(sheet[name]);
  const std::size_t all = sheet.rows.size();
  const std::string source = is_standard_output(request.output) ? "" : as_csv(sheet, {});
  const std::vector<std::size_t> used = filter_and_rank(sheet, request);
  const std::size_t shown = sheet.rows.size();
  const Screen screen = screen_of(stdout);
  if (!request.output.empty()) {
    const std::string text = as_csv(sheet, columns);
    check_destination(
        request.output, Output::excerpt,
        {.inputs = request.files, .overwrite = request.overwrite, .text = text, .source = source});
    write_output(request.output, text, warn);
  } else if (shown > 0) {
    write_output("-", columns.empty() ? usual_table(std::move(sheet), used, screen)
                                      : as_table(sheet, columns, screen));
  }
  if (shown < all || all == 0) inform(fmt::format("{} of {}", fmt::group_digits(shown), counted(all, "row")));
}

}  // namespace

void add_show(CLI::App& app, Exit& /*exit*/) {
  const auto request = std::make_shared<ShowRequest>();
  CLI::App& command = add_command(app, "show", "Print, filter and rank results or profiles", examples);
  add_value(command, "files", "FILE", request->files, "Results, or profiles")->allow_extra_args()->required();
  add_value(
      command, "--where", "TEST", request->conditions,
      "Only the rows that pass, as in 'p99_ms<50'; takes < <= > >= = != and ~ for contains; may be repeated");
  add_ranking(command, request->sort, request->top);
  add_value(command, "--columns", "A,B", request->columns, "Only these columns")->delimiter(',');
  add_prices(command, request->prices);
  add_value(command, "-o,--output", "FILE", request->output, "Write the rows as CSV; - is standard output");
  add_overwrite(command, request->overwrite);
  command.callback([request] { show_rows(*request); });
}

}  // namespace dnnsweep
