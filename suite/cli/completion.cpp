// The `completion` command: a bash completion script, generated from the parser.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "suite/cli/commands.hpp"
#include "suite/cli/options.hpp"
#include "suite/compare/formats.hpp"
#include "suite/io/words.hpp"
#include "suite/measure/inventory.hpp"
#include "suite/sweep/presets.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  source <(dnnsweep completion bash)    in this shell, or in ~/.bashrc

The package installs the same script in share/bash-completion/completions/.)";

constexpr auto shells = name_list("bash");

// Bash makes "=" a word of its own, both in --flag=VALUE and in LABEL=PATH.
constexpr const char* script = R"sh(# Bash completion for dnnsweep, from `dnnsweep completion bash`.
_dnnsweep() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}}
  local command='' word words='' files='' flags=''
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    [[ $word == -* ]] || {{ command=$word && break; }}
  done
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  [[ $current == = ]] && current=''
  case "$command $previous" in
{}  esac
  [[ $current == -* ]] && words=$flags files=''
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current"; [[ $files ]] && compgen -f -- "$current")
  [[ $files ]] && compopt -o filenames 2>/dev/null
  return 0
}}
complete -F _dnnsweep dnnsweep
)sh";

/// The shell assignments that complete a value, by the name that it has in the help.
std::string completion_of(const std::string& value_name, const CLI::App& app) {
  std::vector<std::string> words;
  const auto add = [&](const auto& more) {
    for (const auto& word : more) words.emplace_back(word);
  };
  if (value_name == "BACKEND") add(known_backends());
  if (value_name == "MODELS") add(choices(Key::model));
  if (value_name.starts_with("PRECISION")) add(choices(Key::precision));
  if (value_name == "FORMAT") add(names(Format{}));
  if (value_name == "METRIC") add(names(Metric{}));
  if (value_name == "SHELL") add(shells);
  if (value_name == "CONFIG") {
    for (const Preset& preset : presets()) words.emplace_back(preset.name);
  }
  if (value_name == "COMMAND") {
    for (const CLI::App* command : app.get_subcommands({})) words.push_back(command->get_name());
  }
  std::erase_if(words,
                [](const std::string& word) { return word.find_first_of("'$`\\ ") != std::string::npos; });
  const bool files = value_name == "FILE" || value_name == "FOLDER" || value_name == "CONFIG";
  return fmt::format("words='{}'{}", fmt::join(words, " "), files ? " files=1" : "");
}

/// One pattern for each flag that takes a value, and a last one for the flags and the positional argument.
std::string patterns_of(const CLI::App& command, const CLI::App& app) {
  const std::string name = &command == &app ? "" : command.get_name();
  std::string positional = &command == &app ? "COMMAND" : "";
  std::vector<std::string> flags;
  std::string text;
  for (const CLI::Option* option : command.get_options()) {
    if (!option->nonpositional()) positional = option->get_option_text();
    const std::string all_names = option->nonpositional() ? option->get_name(false, true) : "";
    for (const std::string_view flag : split(all_names, ',')) {
      flags.emplace_back(flag);
      if (option->get_items_expected_max() == 0) continue;
      text += fmt::format("    '{} {}') {} ;;\n", name, flag, completion_of(option->get_option_text(), app));
    }
  }
  return fmt::format("{}    '{} '*) {} flags='{}' ;;\n", text, name, completion_of(positional, app),
                     fmt::join(flags, " "));
}

}  // namespace

void add_completion(CLI::App& app, Exit& /*exit*/) {
  const auto shell = std::make_shared<std::string>();
  CLI::App& command = add_command(app, "completion", "Print a script for tab completion", examples);
  add_value(command, "shell", "SHELL", *shell, "Only bash is supported")
      ->required()
      ->check(CLI::IsMember(shells));
  command.callback([shell, &app] {
    const CLI::App& program = app;
    std::string patterns = patterns_of(program, program);
    for (const CLI::App* each : program.get_subcommands({})) patterns += patterns_of(*each, program);
    fmt::print(script, patterns);
  });
}

}  // namespace dnnsweep
