#include "suite/cli/commands.hpp"
#include "suite/cli/options.hpp"
#include "suite/cli/profile_command.hpp"
#include "suite/cli/run_command.hpp"
#include "suite/results/destination.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep profile --case resnet50/batch=1/infer      one case
  dnnsweep profile real-world -o operations.csv       a sweep, saved for `dnnsweep report`)";

}  // namespace

void add_profile(CLI::App& app, Exit& exit) {
  const auto request = std::make_shared<SweepRequest>();
  const auto output = std::make_shared<std::string>();
  CLI::App& command = *app.add_subcommand("profile", "Show where a step's time goes, operation by operation");
  add_value(command, "-o,--output", "FILE", *output,
            "Also write the operations as CSV; - is standard output");
  add_sweep_options(command, *request);
  command.footer(examples);
  command.callback([request, output, &exit] {
    check_destination(*output, input_files(*request));
    exit = profile_sweep(*request, *output) ? Exit::done : Exit::failed;
  });
}

}  // namespace dnnsweep
