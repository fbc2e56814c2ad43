// The `report` command: results and profiles as one self-contained HTML page.
#include <fmt/format.h>

#include "suite/cli/commands.hpp"
#include "suite/cli/console.hpp"
#include "suite/cli/no_effect.hpp"
#include "suite/cli/options.hpp"
#include "suite/io/output.hpp"
#include "suite/io/words.hpp"
#include "suite/report/report.hpp"
#include "suite/workers/backend_program.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep report cpu.csv gpu.csv -o report.html             two platforms
  dnnsweep report cpu.csv operations.csv -o report.html      with what `dnnsweep profile` wrote
  dnnsweep report nights/*.csv -o trend.html                 one platform over time
  dnnsweep report fleet/*.csv -o fleet.html                  machines of one kind, side by side
  dnnsweep report a.csv b.csv --figures out --data out       SVG, PDF and CSV for a paper)";

void report(ReportRequest request) {
  FigureOptions& figures = request.figure_options;
  for (const char* name : chromium_names) {
    if (figures.program.empty()) figures.program = find_program(name);
  }
  warn_of_extension(request.output, "HTML");
  warn_of_extension(request.weights, "CSV");
  for (const auto& [option, is_given] : {std::pair("--view", !figures.view.empty()),
                                         {"--charts", !figures.charts.empty()},
                                         {"--size", !figures.size.empty()}}) {
    if (is_given && request.figures.empty()) warn_no_effect(option, "it applies only to --figures");
  }
  const std::vector<std::string> sentences = write_report(request, warn, inform);

  if (is_quiet()) return;
  const auto is_piped = [](const std::string& path) { return !path.empty() && is_standard_output(path); };
  std::FILE* stream = is_piped(request.output) || is_piped(request.weights) ? stderr : stdout;
  for (const std::string& sentence : sentences) {
    fmt::print(stream, "{}\n", wrap(one_line(sentence), screen_of(stream)));
  }
}

}  // namespace

void add_report(CLI::App& app, Exit& /*exit*/) {
  const auto request = std::make_shared<ReportRequest>();
  CLI::App& command =
      add_command(app, "report", "Draw heat maps, rooflines and speedups in one HTML page", examples);
  add_value(command, "files", "FILE", request->files, "Results and profiles")->allow_extra_args()->required();
  add_value(command, "-o,--output", "FILE", request->output, "The page, or - for standard output");
  add_value(command, "--weights", "FILE", request->weights, "Also write the regression weights as CSV");
  add_value(
      command, "--split", "KEY", request->splits,
      "Tell platforms apart by host, library, driver, isa, environment, tags, suite_version, run_id or file")
      ->delimiter(',');
  add_value(command, "--title", "TEXT", request->title, "The page's heading");
  add_input_options(command, request->input);
  add_value(command, "--data", "FOLDER", request->data, "Write the numbers behind every chart as CSV");
  add_value(command, "--figures", "FOLDER", request->figures,
            "Write the charts as SVG and PDF; needs Chromium");
  add_value(command, "--charts", "NAMES", request->figure_options.charts,
            "Only these figures, as in 'fc-train-speedup,*-roofline'")
      ->delimiter(',');
  add_value(command, "--size", "SIZE", request->figure_options.size,
            "The figures' size, as in 85x60mm or 3.3x2.4in");
  add_value(command, "--view", "SETTINGS", request->figure_options.view,
            "The controls of those charts: the page's address, or as in 'x=batch&y=nodes&layers=8'");
  add_overwrite(command, request->overwrite);
  command.callback([request] { report(*request); });
}

}  // namespace dnnsweep
