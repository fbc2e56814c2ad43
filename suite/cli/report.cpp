#include "suite/cli/report_command.hpp"

#include "suite/cli/commands.hpp"
#include "suite/cli/options.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep report cpu.csv gpu.csv -o report.html             two platforms
  dnnsweep report cpu.csv operations.csv -o report.html      with what `dnnsweep profile` wrote
  dnnsweep report nights/*.csv -o trend.html                 one platform over time
  dnnsweep report fleet/*.csv --split host -o fleet.html     machines of one kind, side by side)";

}  // namespace

void add_report(CLI::App& app, Exit& /*exit*/) {
  const auto request = std::make_shared<analysis::ReportRequest>();
  CLI::App& command =
      *app.add_subcommand("report", "Draw heat maps, rooflines and speedups in one HTML page");
  add_value(command, "files", "FILE", request->files, "Results and profiles")->allow_extra_args()->required();
  add_value(command, "-o,--output", "FILE", request->output, "The page, or - for standard output")
      ->required();
  add_value(command, "--weights", "FILE", request->weights, "Also write the regression weights as CSV");
  add_value(command, "--split", "KEY", request->splits,
            "Tell platforms apart by host, tags, suite_version, run_id or file")
      ->delimiter(',');
  add_value(command, "--title", "TEXT", request->title, "The page's heading");
  command.footer(examples);
  command.callback([request] { analysis::write_report(*request); });
}

}  // namespace dnnsweep
