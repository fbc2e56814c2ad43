#include "suite/cli/report_command.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "suite/io/input_error.hpp"
#include "suite/io/output.hpp"
#include "suite/io/text_file.hpp"
#include "suite/io/words.hpp"
#include "suite/report/chart_data.hpp"
#include "suite/report/findings.hpp"
#include "suite/report/page.hpp"
#include "suite/report/tables.hpp"
#include "suite/results/columns.hpp"
#include "suite/results/destination.hpp"
#include "suite/results/profile_file.hpp"

namespace dnnsweep::analysis {
namespace {

struct Inputs {
  std::vector<std::string> names;
  std::vector<ResultFile> results;
  std::vector<Profile> profiles;
};

/// A page is passed on, so it names a file without its folders wherever that is enough.
std::string short_name(const std::string& path, const std::vector<std::string>& paths) {
  const auto name = [](const std::string& each) { return std::filesystem::path(each).filename().string(); };
  return one_line(std::ranges::count(paths, name(path), name) == 1 ? name(path) : path);
}

Inputs read_inputs(const std::vector<std::string>& paths) {
  Inputs inputs;
  for (const std::string& path : paths) {
    inputs.names.push_back(short_name(path, paths));
    std::string bytes = read_bytes(path);
    if (holds_profiles(bytes)) {
      std::ranges::move(parse_profiles(path, std::move(bytes)), std::back_inserter(inputs.profiles));
    } else if (auto rows = parse_results(path, std::move(bytes)); !rows.empty()) {
      inputs.results.push_back({inputs.names.back(), std::move(rows)});
    }
  }
  if (inputs.results.empty() && inputs.profiles.empty()) {
    throw InputError(fmt::format("{}: there are no rows to report on", fmt::join(paths, ", ")));
  }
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
  check_destination(request.output, request.files);
  if (request.weights.empty()) return;
  check_destination(request.weights, request.files);
  const auto place = [](const std::string& path) {
    return is_standard_output(path) ? "" : std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  };
  if (place(request.weights) == place(request.output))
    throw InputError("--weights and -o name the same file");
}

}  // namespace

void write_report(const ReportRequest& request) {
  const std::vector<Split> splits = parse_splits(request.splits);
  check_destinations(request);
  const Inputs inputs = read_inputs(request.files);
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
  write_output(request.output, render_page(text, charts));
  if (!request.weights.empty()) write_output(request.weights, weights);

  const bool piped =
      is_standard_output(request.output) || (!request.weights.empty() && is_standard_output(request.weights));
  for (const std::string& sentence : sentences)
    fmt::print(piped ? stderr : stdout, "{}\n", one_line(sentence));
}

}  // namespace dnnsweep::analysis
