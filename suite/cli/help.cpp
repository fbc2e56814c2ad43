// The `help` command, and the messages for bad usage.
#include <fmt/format.h>

#include "suite/cli/commands.hpp"
#include "suite/cli/options.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep help            the list of commands
  dnnsweep help compare    the options of one command)";

std::string unknown_command(const CLI::App& app, const std::string& word) {
  std::vector<std::string_view> names;
  for (const CLI::App* command : app.get_subcommands({})) names.emplace_back(command->get_name());
  return fmt::format("unknown command {}{}", in_quotes(word), suggestion(word, names));
}

std::string unknown_option(const CLI::App& command, const std::string& word) {
  const std::string flag = word.substr(0, word.find('='));
  std::vector<std::string_view> names;
  for (const CLI::Option* option : command.get_options()) {
    names.insert(names.end(), option->get_lnames().begin(), option->get_lnames().end());
  }
  const auto meant = nearest(flag.substr(std::min(flag.find_first_not_of('-'), flag.size())), names);
  return fmt::format("unknown option {}{}", in_quotes(flag),
                     meant ? fmt::format("; did you mean '--{}'?", *meant) : "");
}

/// An unknown word comes before the parser's own error, which is often only its consequence.
std::string cause_of(const CLI::App& app, const CLI::App& command, const CLI::ParseError& error) {
  for (const CLI::App* each : {&app, &command}) {
    for (const std::string& word : each->remaining()) {
      if (word == "--") continue;
      if (word.starts_with('-')) return unknown_option(*each, word);
      if (each == &app) return unknown_command(app, word);
      if (error.get_name() == "ExtrasError") return "unexpected argument " + in_quotes(word);
    }
  }
  return error.what();
}

}  // namespace

std::string explain_usage_error(const CLI::App& app, const CLI::ParseError& error) {
  const auto chosen = app.get_subcommands();
  const CLI::App& command = chosen.empty() ? app : *chosen.front();
  return fmt::format("{}\nSee `dnnsweep help{}`.", cause_of(app, command, error),
                     chosen.empty() ? "" : ' ' + command.get_name());
}

void add_help(CLI::App& app, Exit& /*exit*/) {
  const auto name = std::make_shared<std::string>();
  CLI::App& command = add_command(app, "help", "Show the options and examples of a command", examples);
  add_value(command, "command", "COMMAND", *name, "The command to describe");
  command.callback([name, &app] {
    const CLI::App* described = name->empty() ? &app : app.get_subcommand_no_throw(*name);
    if (!described) throw InputError(unknown_command(app, *name));
    const std::string program = name->empty() ? "dnnsweep" : "dnnsweep " + *name;
    fmt::print("{}", app.get_formatter()->make_help(described, program, CLI::AppFormatMode::Normal));
  });
}

}  // namespace dnnsweep
