// The `plan` command: lists a sweep's cases with their work, and measures nothing.
#include <fmt/format.h>

#include "models/labels.hpp"
#include "suite/cli/commands.hpp"
#include "suite/cli/console.hpp"
#include "suite/cli/no_effect.hpp"
#include "suite/cli/options.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/output.hpp"
#include "suite/io/words.hpp"
#include "suite/measure/plan.hpp"
#include "suite/results/destination.hpp"
#include "suite/workers/machine.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep plan mine.yaml                    its cases, which of them fit, and a rough duration
  dnnsweep plan paradnn-fc -o cases.csv      the same as CSV
  dnnsweep plan llm --memory 80GB            what fits a machine that is not at hand
  dnnsweep plan paradnn-cnn --shard 0/8      one machine's share)";

/// A sweep is often planned on another machine than the one that will run it.
std::vector<Platform> platforms_or_host(const SweepRequest& request, const Config& config) {
  try {
    std::vector<Platform> platforms = list_platforms(config);
    warn_of_unused_placement(request, config, platforms);
    return platforms;
  } catch (const InputError& error) {
    note(fmt::format("planning for this host's CPU, as {}", error.what()));
    return {Platform{{"this host", {}}, place(), {.features = all_features()}}};
  }
}

/// Whether every case can be built.
bool report_errors(const SweepPlan& plan) {
  bool good = true;
  for (const PlannedCase& each : plan.cases) {
    if (!each.error || each.error->status == Status::unsupported) continue;
    print_labelled(name_of(each.error->status), Colour::red,
                   fmt::format("{}: {}", label_of(each.spec), each.error->what()));
    good = good && !is_failure(each.error->status);
  }
  return good;
}

bool print_plan(const SweepRequest& request, const std::string& output, const std::string& memory,
                bool overwrite) {
  const auto given_bytes = parse_bytes(memory);
  if (!memory.empty() && !given_bytes)
    throw InputError("--memory takes a size with its unit, such as 80GB or 512MiB, not " + in_quotes(memory));
  check_destination(output, Output::plan, {.inputs = input_files(request), .overwrite = overwrite});
  const Config config = resolve(request);
  const SweepPlan plan = plan_sweep(config, platforms_or_host(request, config), given_bytes);
  const bool good = report_errors(plan);
  if (output.empty()) {
    write_output("-", plan.text(screen_of(stdout)));
    return good;
  }
  warn_of_extension(output, "CSV");
  write_output(output, plan.csv(), warn);
  std::FILE* stream = is_standard_output(output) ? stderr : stdout;
  if (!is_quiet()) std::fputs(wrap(plan.summary, screen_of(stream), 4).c_str(), stream);
  return good;
}

}  // namespace

void add_plan(CLI::App& app, Exit& exit) {
  const auto request = std::make_shared<SweepRequest>();
  const auto output = std::make_shared<std::string>();
  const auto memory = std::make_shared<std::string>();
  const auto overwrite = std::make_shared<bool>();
  CLI::App& command =
      add_command(app, "plan", "List a sweep's cases with their work, and run nothing", examples);
  add_value(command, "-o,--output", "FILE", *output, "Write the cases as CSV; - is standard output");
  add_overwrite(command, *overwrite);
  add_value(command, "--memory", "SIZE", *memory,
            "Plan for this much memory, such as 80GB, and not for what is free here");
  add_sweep_options(command, *request);
  command.callback(
      [=, &exit] { exit = print_plan(*request, *output, *memory, *overwrite) ? Exit::done : Exit::failed; });
}

}  // namespace dnnsweep
