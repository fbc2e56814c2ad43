#include "suite/cli/check_command.hpp"

#include "suite/cli/commands.hpp"
#include "suite/cli/options.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep check                                          every native backend, in fp32
  dnnsweep check --backend cudnn --precision bf16,fp16    other precisions
  dnnsweep check --backend torch --model fc,rnn           some of the models)";

}  // namespace

void add_check(CLI::App& app, Exit& exit) {
  const auto request = std::make_shared<CheckRequest>();
  CLI::App& command = *app.add_subcommand("check", "Hold backends to the golden losses and gradients");
  add_platform_options(command, request->platforms);
  add_value(command, "--precision", "LIST", request->precisions,
            "Of fp32, tf32, bf16 and fp16 (default: fp32)")
      ->delimiter(',');
  add_value(command, "--model", "LIST", request->models, "Only the cases of these models")->delimiter(',');
  add_value(command, "--case", "ID", request->case_ids, "Only this case; may be repeated");
  command.footer(examples);
  command.callback([request, &exit] { exit = check_backends(*request) ? Exit::done : Exit::failed; });
}

}  // namespace dnnsweep
