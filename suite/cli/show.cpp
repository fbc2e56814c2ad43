// The `show` command: prints, filters and ranks results or profiles.
#include <fmt/format.h>

#include "suite/cli/commands.hpp"
#include "suite/cli/console.hpp"
#include "suite/cli/no_effect.hpp"
#include "suite/cli/options.hpp"
#include "suite/compare/formats.hpp"
#include "suite/compare/selected_baseline.hpp"
#include "suite/io/output.hpp"
#include "suite/io/words.hpp"
#include "suite/results/destination.hpp"
#include "suite/results/excerpt.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep show *.csv --where 'p99_ms<50' --sort -examples_per_dollar --top 5
  dnnsweep show a.csv --where status!=ok --columns case,status,message
  dnnsweep show a.csv --where model=cnn --where 'batch>=64' -o cnn.csv
  dnnsweep show *.csv --base backend=onednn --sort -speedup -o backends.md
  dnnsweep show operations.csv --sort -time_ms --top 10)";

struct ShowRequest {
  std::vector<std::string> files;
  InputOptions inputs;
  std::vector<std::string> baseline;
  std::vector<std::string> sort;
  std::optional<int> top;
  std::vector<std::string> columns;
  std::string output;
  bool overwrite = false;
};

void show_rows(const ShowRequest& request) {
  const bool as_markdown = format_of(request.output) == Format::markdown;
  if (!as_markdown) warn_of_extension(request.output, "CSV");
  // The conditions are applied later, so that they can test the speedup and do not change its baseline.
  std::vector<InputFile> files =
      read_inputs(request.files, {.prices = request.inputs.prices, .allow_repeats = true}, warn);
  Excerpt excerpt(files);
  if (!request.baseline.empty()) {
    SpeedupColumns columns = compare_with_selected(files, request.baseline, warn);
    excerpt.add_column("speedup", std::move(columns.speedups));
    excerpt.add_column("verdict", std::move(columns.verdicts));
  }
  const std::size_t all = excerpt.size();
  // An existing file is judged by the whole new text, and by the rows that it could be made from again.
  std::error_code ignored;
  const bool is_judged = !request.overwrite && std::filesystem::is_regular_file(request.output, ignored);
  const bool as_csv = !request.output.empty() && !as_markdown;
  const std::string source = as_csv && is_judged ? excerpt.csv() : "";
  excerpt.choose_columns(request.columns);
  excerpt.filter(request.inputs.conditions, warn);
  excerpt.sort(request.sort, warn);
  excerpt.keep_first(request.top.value_or(INT_MAX));
  const std::size_t rows_per_part = is_judged ? INT_MAX : 1000;
  const std::string text = as_csv        ? excerpt.csv(0, rows_per_part)
                           : as_markdown ? excerpt.markdown()
                                         : excerpt.text(screen_of(stdout));
  check_destination(
      request.output, Output::excerpt,
      {.inputs = request.files, .overwrite = request.overwrite, .text = text, .source = source});
  std::string part;
  write_output(request.output, text, warn, [&, first = std::size_t{0}]() mutable -> std::string_view {
    return part = as_csv ? excerpt.csv(first += rows_per_part, rows_per_part) : "";
  });
  if (excerpt.size() < all || all == 0)
    inform(fmt::format("{} of {}", fmt::group_digits(excerpt.size()), counted(all, "row")));
}

}  // namespace

void add_show(CLI::App& app, Exit& /*exit*/) {
  const auto request = std::make_shared<ShowRequest>();
  CLI::App& command = add_command(app, "show", "Print, filter and rank results or profiles", examples);
  add_value(command, "files", "FILE", request->files, "Results, or profiles")->allow_extra_args()->required();
  add_input_options(command, request->inputs);
  add_value(command, "--base", "KEY=VALUE", request->baseline,
            "Give each other row its speedup and verdict over these rows; may be repeated");
  add_ranking(command, request->sort, request->top);
  add_value(command, "--columns", "A,B", request->columns, "Only these columns")->delimiter(',');
  add_value(command, "-o,--output", "FILE", request->output,
            "Write the rows as CSV, or to a .md file as Markdown; - is standard output");
  add_overwrite(command, request->overwrite);
  command.callback([request] { show_rows(*request); });
}

}  // namespace dnnsweep
