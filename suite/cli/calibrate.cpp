// The `calibrate` command: the smallest change that this machine can resolve.
#include <fmt/format.h>

#include "suite/cli/commands.hpp"
#include "suite/cli/console.hpp"
#include "suite/cli/no_effect.hpp"
#include "suite/cli/options.hpp"
#include "suite/cli/progress.hpp"
#include "suite/compare/allowances.hpp"
#include "suite/compare/calibration.hpp"
#include "suite/compare/selector.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/output.hpp"
#include "suite/measure/schedule.hpp"
#include "suite/results/destination.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep calibrate                           the nightly preset, five times
  dnnsweep calibrate my.yaml --threshold 2%    the rounds that a threshold of 2% needs
  dnnsweep calibrate --from nights/*.csv       from runs that are already recorded)";

struct Arguments {
  SweepRequest sweep;
  int runs = 5;
  std::vector<std::string> recorded;
  std::string threshold = "5%";
  std::string output;
  bool overwrite = false;
};

std::vector<InputFile> measure_new_runs(const Arguments& arguments) {
  const Config config = resolve(arguments.sweep);
  check_destination(arguments.output, Output::calibration,
                    {.inputs = input_files(arguments.sweep, config), .overwrite = arguments.overwrite});
  if (config.method.rounds < 2) throw InputError("calibration needs two rounds or more: add --set rounds=3");
  const std::vector<Platform> platforms = find_platforms(config);
  warn_of_unused_placement(arguments.sweep, config, platforms);
  std::vector<InputFile> runs;
  for (int number = 1; number <= arguments.runs; ++number) {
    InputFile& run = runs.emplace_back(fmt::format("Run {} of {}", number, arguments.runs));
    inform(run.name);
    ProgressDisplay display(config.cases);
    MeasureOptions options{.method = config.method, .labels = {.sweep = config.name}, .ceilings = false};
    options.on_progress = [&](const Progress& progress) { display.show(progress); };
    measure(config.cases, platforms, options, [&](Row row) {
      row.run_id = fmt::format("{}.{}", row.run_id, number);
      run.rows.push_back(std::move(row));
    });
  }
  return runs;
}

std::vector<InputFile> read_recorded_runs(const Arguments& arguments) {
  check_destination(arguments.output, Output::calibration,
                    {.inputs = arguments.recorded, .overwrite = arguments.overwrite});
  std::vector<InputFile> runs = read_inputs(arguments.recorded);
  if (!runs.front().profiles.empty()) throw InputError("--from takes results, not profiles");
  return runs;
}

void run(const Arguments& arguments) {
  const double threshold = parse_fraction(arguments.threshold, "--threshold");
  warn_of_extension(arguments.output, "CSV");
  const bool measures = arguments.recorded.empty();
  const std::vector<InputFile> runs = measures ? measure_new_runs(arguments) : read_recorded_runs(arguments);
  const Calibration calibration = calibrate(side_of(runs), threshold);
  if (arguments.output.empty() || !(is_standard_output(arguments.output) || is_quiet())) {
    write_output({}, format_calibration(calibration, screen_of(stdout)));
  }
  if (!arguments.output.empty()) write_output(arguments.output, calibration_csv(calibration, measures), warn);
}

}  // namespace

void add_calibrate(CLI::App& app, Exit& /*exit*/) {
  const auto arguments = std::make_shared<Arguments>();
  arguments->sweep.config = "nightly";
  CLI::App& command =
      add_command(app, "calibrate", "Find how small a change this machine can resolve", examples);
  add_value(command, "config", "CONFIG", arguments->sweep.config, "A YAML file or a preset")
      ->capture_default_str();
  add_value(command, "--runs", "N", arguments->runs, "The number of runs, from 2")
      ->check(CLI::Range(2, 1000))
      ->capture_default_str();
  add_set_option(command, arguments->sweep);
  add_platform_options(command, arguments->sweep.platforms);
  CLI::Option* from =
      command
          .add_option("--from", arguments->recorded,
                      "Use these recorded runs of one build, instead of CONFIG and the options above")
          ->type_name("FILE");
  for (const char* name : {"config", "--runs", "--set", "--backend", "--device", "--threads"})
    from->excludes(name);
  add_value(command, "--threshold", "PERCENT", arguments->threshold, "The change that you want to resolve")
      ->capture_default_str();
  add_value(command, "-o,--output", "FILE", arguments->output, "Each case's figures as CSV");
  add_overwrite(command, arguments->overwrite);
  command.callback([arguments] { run(*arguments); });
}

}  // namespace dnnsweep
