#include "suite/cli/help.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "suite/cli/commands.hpp"
#include "suite/cli/console.hpp"
#include "suite/cli/options.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep help            the list of commands
  dnnsweep help compare    the options of one command)";

std::string entry(const std::string& term, const std::string& text, std::size_t term_width) {
  const Screen screen = screen_of(stdout);
  return wrap(fmt::format("  {:<{}}  {}\n", term, term_width, text),
              screen.is_terminal() ? screen : Screen{widest_screen}, term_width + 4);
}

std::string term_of(const CLI::Option& option) {
  if (!option.nonpositional()) return option.get_type_name() + (option.get_allow_extra_args() ? "..." : "");
  std::string term =
      fmt::format("{}{}", option.get_snames().empty() ? "    " : "", fmt::join(flags_of(option), ", "));
  if (option.get_items_expected_max() > 0) term += ' ' + option.get_type_name();
  return term + (option.get_allow_extra_args() ? "..." : "");
}

std::string usage_of(const CLI::App& app) {
  if (!app.get_parent()) return "dnnsweep COMMAND [options]";
  std::string arguments;
  std::string required;
  for (const CLI::Option* option : app.get_options()) {
    if (!option->nonpositional()) {
      arguments += option->get_required() ? ' ' + term_of(*option) : " [" + term_of(*option) + ']';
    } else if (option->get_required()) {
      required += fmt::format(" {} {}", flags_of(*option).front(), option->get_type_name());
    }
  }
  return fmt::format("dnnsweep {}{}{} [options]", app.get_name(), arguments, required);
}

std::string section_of(const CLI::Option& option) {
  if (!option.nonpositional()) return "Arguments";
  return option.get_group() == "OPTIONS" ? "Options" : option.get_group();
}

std::string option_sections(const CLI::App& app) {
  std::vector<std::string> sections{"Arguments", "Options"};
  std::size_t width = 0;
  for (const CLI::Option* option : app.get_options()) {
    width = std::max(width, term_of(*option).size());
    const std::string section = section_of(*option);
    if (section != "General" && std::ranges::count(sections, section) == 0) sections.push_back(section);
  }
  sections.emplace_back("General");
  std::string text;
  for (const std::string& section : sections) {
    std::string entries;
    for (const CLI::Option* option : app.get_options()) {
      if (section_of(*option) != section) continue;
      const std::string fallback = option->get_default_str();
      const bool has_default = option->get_items_expected_max() > 0 && !fallback.empty();
      entries +=
          entry(term_of(*option),
                option->get_description() + (has_default ? " (default: " + fallback + ")" : ""), width);
    }
    if (!entries.empty()) text += fmt::format("\n{}:\n{}", section, entries);
  }
  return text;
}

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

std::vector<std::string> flags_of(const CLI::Option& option) {
  std::vector<std::string> flags;
  for (const std::string& name : option.get_snames()) flags.push_back('-' + name);
  for (const std::string& name : option.get_lnames()) flags.push_back("--" + name);
  return flags;
}

std::string format_help(const CLI::App& app) {
  std::string text = fmt::format("{}.\n\nUsage: {}\n", app.get_description(), usage_of(app));
  if (!app.get_parent()) text += "\nCommands:\n";
  for (const CLI::App* command : app.get_subcommands({})) {
    text += entry(command->get_name(), command->get_description(), 10);
  }
  return fmt::format("{}{}\n{}\n", text, option_sections(app), app.get_footer());
}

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
    fmt::print("{}", format_help(*described));
  });
}

}  // namespace dnnsweep
