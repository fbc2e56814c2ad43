// The `profile` command: the time of each operation of a step.
#include <fmt/format.h>

#include "models/labels.hpp"
#include "suite/cli/commands.hpp"
#include "suite/cli/console.hpp"
#include "suite/cli/no_effect.hpp"
#include "suite/cli/options.hpp"
#include "suite/io/output.hpp"
#include "suite/io/output_file.hpp"
#include "suite/measure/profiler.hpp"
#include "suite/measure/schedule.hpp"
#include "suite/results/destination.hpp"
#include "suite/results/profile_file.hpp"
#include "suite/results/profile_table.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep profile --case resnet50/batch=1/infer      one case
  dnnsweep profile nightly --top 5 --benchdnn         the slowest operations, and how to repeat them
  dnnsweep profile real-world -o operations.csv       a sweep, saved for `report` and `compare`)";

struct ProfileRequest {
  SweepRequest sweep;
  std::string output;
  std::vector<std::string> sort;
  std::optional<int> top;
  bool benchdnn = false;
  bool overwrite = false;
};

/// As with a run, gives false if a case failed or none was profiled.
bool profile_sweep(const ProfileRequest& request) {
  ProfileView view{.top = request.top, .benchdnn = request.benchdnn};
  for (const std::string& key : request.sort) view.sort.emplace_back(key, profile_columns());
  const std::string& output = request.output;
  const Config config = resolve(request.sweep);
  check_destination(output, Output::measurements,
                    {.inputs = input_files(request.sweep, config), .overwrite = request.overwrite});
  const std::vector<Platform> platforms = find_platforms(config);
  refuse_simulated(platforms);
  warn_of_unused_placement(request.sweep, config, platforms);
  warn_of_extension(output, "CSV");
  // Each profile is saved as soon as it is made. An older file stays as it is until then.
  std::optional<OutputFile> file;
  if (!output.empty()) file.emplace(output, warn);
  std::FILE* tables = file && is_standard_output(output) ? stderr : stdout;
  bool is_first = true;
  bool failed = false;
  for (const Platform& platform : platforms) {
    if (platform.card_index > 0) continue;  // the other cards serve only as ranks
    for (const std::string& warning : platform.warnings) warn(warning);
    Profiler profiler(platform, config.method, warn);
    for (const Case& spec : config.cases) {
      try {
        Profile profile = profiler.profile(spec);
        if (file) profiler.add_ceilings(profile);
        if (!file || !is_quiet())
          fmt::print(tables, "{}{}", is_first ? "" : "\n\n",
                     format_profile(profile, screen_of(tables), view));
        std::fflush(tables);
        if (file && is_first) file->replace(profile_header());
        if (file) file->append(profile_lines(profile));
        is_first = false;
      } catch (const CaseError& error) {
        print_labelled(name_of(error.status), is_failure(error.status) ? Colour::red : Colour::yellow,
                       fmt::format("{} on {}: {}", label_of(spec), platform.name(), error.what()));
        failed = failed || is_failure(error.status);
      }
    }
  }
  return !failed && !is_first;
}

}  // namespace

void add_profile(CLI::App& app, Exit& exit) {
  const auto request = std::make_shared<ProfileRequest>();
  CLI::App& command =
      add_command(app, "profile", "Show where a step's time goes, operation by operation", examples);
  add_value(command, "-o,--output", "FILE", request->output,
            "Also write all the operations as CSV; - is standard output");
  add_overwrite(command, request->overwrite);
  add_ranking(command, request->sort, request->top);
  command.add_flag("--benchdnn", request->benchdnn,
                   "Print the benchdnn line of each oneDNN call in the table");
  add_sweep_options(command, request->sweep);
  command.callback([request, &exit] { exit = profile_sweep(*request) ? Exit::done : Exit::failed; });
}

}  // namespace dnnsweep
