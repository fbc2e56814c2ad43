// The `report` command: results and profiles as one self-contained HTML page.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "suite/cli/chromium.hpp"
#include "suite/cli/commands.hpp"
#include "suite/cli/console.hpp"
#include "suite/cli/no_effect.hpp"
#include "suite/cli/options.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/output.hpp"
#include "suite/io/text_file.hpp"
#include "suite/io/words.hpp"
#include "suite/report/chart_data.hpp"
#include "suite/report/data_files.hpp"
#include "suite/report/findings.hpp"
#include "suite/report/page.hpp"
#include "suite/report/tables.hpp"
#include "suite/results/columns.hpp"
#include "suite/results/destination.hpp"
#include "suite/results/prices.hpp"
#include "suite/results/profile_file.hpp"
#include "suite/results/redactor.hpp"

namespace dnnsweep {
namespace {

using namespace analysis;

constexpr const char* examples = R"(Examples:
  dnnsweep report cpu.csv gpu.csv -o report.html             two platforms
  dnnsweep report cpu.csv operations.csv -o report.html      with what `dnnsweep profile` wrote
  dnnsweep report nights/*.csv -o trend.html                 one platform over time
  dnnsweep report fleet/*.csv --split host -o fleet.html     machines of one kind, side by side
  dnnsweep report a.csv b.csv --figures out --data out       SVG, PDF and CSV for a paper)";

struct ReportRequest {
  std::vector<std::string> files;
  std::string output;
  std::string weights;              // a CSV file, if one is wanted
  std::vector<std::string> splits;  // names of Split
  std::string title = "dnnsweep report";
  std::vector<std::string> prices;
  std::string data;  // folders
  std::string figures;
  std::string view;
  bool overwrite = false;
};

struct Inputs {
  std::vector<std::string> names;
  std::vector<ResultFile> results = {};
  std::vector<Profile> profiles = {};
};

/// All that a report writes is made to be shared, so the inputs are redacted as they are read.
Inputs read_inputs(const std::vector<std::string>& paths, Prices prices) {
  Inputs inputs{.names = shareable_names(paths)};
  Redactor redactor;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const std::string& path = paths[i];
    std::string bytes = read_bytes(path);
    if (holds_profiles(bytes)) {
      std::ranges::move(parse_profiles(path, std::move(bytes)), std::back_inserter(inputs.profiles));
    } else if (auto rows = parse_results(path, std::move(bytes)); !rows.empty()) {
      prices.apply(rows);
      for (Row& row : rows) redactor.apply(row);
      inputs.results.push_back({inputs.names[i], std::move(rows)});
    }
  }
  for (Profile& profile : inputs.profiles) redactor.apply(profile);
  if (inputs.results.empty() && inputs.profiles.empty()) {
    throw InputError(fmt::format("{}: there are no rows to report on", fmt::join(paths, ", ")));
  }
  prices.warn_of_unused(warn);
  return inputs;
}

std::string list_files(const std::vector<std::string>& all) {
  if (all.size() <= 6) return fmt::to_string(fmt::join(all, ", "));
  return fmt::format("{}, from {} to {}", counted(all.size(), "file"), all.front(), all.back());
}

std::vector<Split> parse_splits(const std::vector<std::string>& words) {
  std::vector<Split> splits;
  for (const std::string& word : words) {
    const auto named = from_name<Split>(snake_case(word));
    if (!named) {
      throw InputError(
          fmt::format("--split takes one of {}, not {}", fmt::join(names(Split{}), ", "), in_quotes(word)));
    }
    splits.push_back(*named);
  }
  return splits;
}

void check_destinations(const ReportRequest& request) {
  if (request.output.empty() && request.data.empty() && request.figures.empty())
    throw InputError("name the page with -o, or a folder with --data or --figures");
  if (!request.figures.empty() && find_chromium().empty())
    throw InputError(
        "--figures needs chromium or google-chrome on PATH. Without one, open the page and save each chart "
        "with its camera");
  for (const std::string& folder : {request.data, request.figures}) {
    std::error_code error;
    if (!folder.empty()) std::filesystem::create_directories(folder, error);
    if (error) throw InputError(fmt::format("{}: cannot make the folder: {}", folder, error.message()));
  }
  for (const std::string& path : {request.output, request.weights})
    check_destination(path, Output::report, {.inputs = request.files, .overwrite = request.overwrite});
  if (request.weights.empty()) return;
  const auto resolved = [](const std::string& path) {
    return is_standard_output(path) ? "" : std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  };
  if (!request.output.empty() && resolved(request.weights) == resolved(request.output))
    throw InputError("--weights and -o name the same file");
}

using Files = std::map<std::string, std::string>;  // the content by name

/// Writes none of the files if one is refused.
void write_files(const std::filesystem::path& folder, const Files& files, const ReportRequest& request,
                 const Inputs& inputs) {
  std::string profiles = profile_header();
  for (const Profile& profile : inputs.profiles) profiles += profile_lines(profile);
  for (const auto& [name, text] : files)
    check_destination(folder / name, Output::report,
                      {.inputs = request.files, .overwrite = request.overwrite, .source = profiles});
  for (const auto& [name, text] : files) write_output(folder / name, text, warn);
}

void save_charts(const std::string& page, const ReportRequest& request, const Inputs& inputs) {
  const Chromium chromium(request.figures);
  const std::vector<SavedChart> charts = chromium.draw_charts(page, request.view);
  if (!chromium.has_sandbox())
    warn("Chromium cannot start with its sandbox here, so it draws the charts without it");
  inform("Saving " + counted(charts.size(), "chart"));
  Files figures, points;
  for (const SavedChart& chart : charts) {
    figures[chart.name + ".svg"] = chart.svg;
    figures[chart.name + ".pdf"] = chromium.print_pdf(chart);
    points[chart.name + ".csv"] = chart.csv;
  }
  write_files(request.figures, figures, request, inputs);
  if (!request.data.empty()) write_files(request.data, points, request, inputs);
}

void write_report(const ReportRequest& request) {
  const std::vector<Split> splits = parse_splits(request.splits);
  check_destinations(request);
  warn_of_extension(request.output, "HTML");
  warn_of_extension(request.weights, "CSV");
  if (!request.view.empty() && request.figures.empty())
    warn_no_effect("--view", "it applies only to --figures");
  const Inputs inputs = read_inputs(request.files, Prices(request.prices));
  const Study study = arrange(inputs.results, splits);
  const std::vector<Sensitivity> fits = sensitivities(study);
  const std::vector<std::string> sentences = findings(study, fits, inputs.profiles);
  const std::string weights = weights_csv(study, fits);

  const nlohmann::json text{{"title", one_line(request.title)},
                            {"files", list_files(inputs.names)},
                            {"findings", sentences},
                            {"platforms", platform_table(study)},
                            {"messages", message_table(study)}};
  nlohmann::json charts = chart_data(study, fits, inputs.profiles);
  charts["weightsCsv"] = weights;
  const std::string page = render_page(text, charts);
  if (!request.output.empty()) write_output(request.output, page, warn);
  if (!request.weights.empty()) write_output(request.weights, weights, warn);
  if (!request.data.empty())
    write_files(request.data, data_files(study, fits, inputs.profiles), request, inputs);
  if (!request.figures.empty()) save_charts(page, request, inputs);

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
  add_value(command, "--split", "KEY", request->splits,
            "Tell platforms apart by host, tags, suite_version, run_id or file")
      ->delimiter(',');
  add_value(command, "--title", "TEXT", request->title, "The page's heading");
  add_prices(command, request->prices);
  add_value(command, "--data", "FOLDER", request->data, "Write the numbers behind every chart as CSV");
  add_value(command, "--figures", "FOLDER", request->figures,
            "Write every chart as SVG and PDF; needs Chromium");
  add_value(command, "--view", "SETTINGS", request->view,
            "The controls of those charts: the page's address, or as in 'x=batch&y=nodes&layers=8'");
  add_overwrite(command, request->overwrite, {"--output", "--weights", "--data", "--figures"});
  command.callback([request] { write_report(*request); });
}

}  // namespace dnnsweep
