#include "suite/cli/plan_command.hpp"

#include "suite/cli/commands.hpp"
#include "suite/cli/options.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep plan mine.yaml                    its cases, which of them fit, and a rough duration
  dnnsweep plan paradnn-fc -o cases.csv      the same as CSV
  dnnsweep plan paradnn-cnn --shard 0/8      one machine's share)";

}  // namespace

void add_plan(CLI::App& app, Exit& /*exit*/) {
  const auto request = std::make_shared<SweepRequest>();
  const auto output = std::make_shared<std::string>();
  CLI::App& command = *app.add_subcommand("plan", "List a sweep's cases with their work, and run nothing");
  add_value(command, "-o,--output", "FILE", *output, "Write the cases as CSV; - is standard output");
  add_sweep_options(command, *request);
  command.footer(examples);
  command.callback([request, output] { plan_sweep(*request, *output); });
}

}  // namespace dnnsweep
