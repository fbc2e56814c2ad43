#include "suite/cli/info_command.hpp"

#include "suite/cli/commands.hpp"
#include "suite/cli/options.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep info                               everything
  dnnsweep info --backend cudnn --device 1    one backend; the exit status says whether it can run)";

}  // namespace

void add_info(CLI::App& app, Exit& exit) {
  const auto request = std::make_shared<PlatformRequest>();
  CLI::App& command =
      *app.add_subcommand("info", "Show the machine, the backends, the presets and the models");
  add_backend_options(command, *request);
  command.footer(examples);
  command.callback([request, &exit] { exit = print_info(*request) ? Exit::done : Exit::failed; });
}

}  // namespace dnnsweep
