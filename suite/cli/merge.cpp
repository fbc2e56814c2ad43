// The `merge` command: joins results files.
#include <fmt/format.h>

#include "suite/cli/commands.hpp"
#include "suite/cli/console.hpp"
#include "suite/cli/no_effect.hpp"
#include "suite/cli/options.hpp"
#include "suite/io/output.hpp"
#include "suite/io/words.hpp"
#include "suite/results/columns.hpp"
#include "suite/results/destination.hpp"
#include "suite/results/merge.hpp"
#include "suite/sweep/config.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep merge shard-*.csv -o all.csv                       join the shards of a sweep
  dnnsweep merge shard-*.csv -o all.csv --config paradnn-fc   also name each missing case
  dnnsweep merge nodes/*.csv -o fleet.csv                     keep the rows of every host

The rows are always written. The exit status is 1 if cases are missing.)";

struct Arguments {
  std::vector<std::string> files;
  std::string output;
  std::string config;
  std::vector<std::string> overrides;
  bool overwrite = false;
  bool fleet = false;
};

/// Each item below the title keeps a line of its own, whatever the terminal's width.
void print_listing(std::string_view label, Colour colour, const std::string& listing) {
  const std::size_t end_of_title = listing.find("\n  ");
  print_labelled(label, colour, listing.substr(0, end_of_title));
  if (end_of_title != std::string::npos)
    std::fputs((listing.substr(end_of_title + 1) + '\n').c_str(), stderr);
}

Exit run(const Arguments& arguments) {
  const Config config =
      arguments.config.empty() ? Config() : load_config(arguments.config, arguments.overrides);
  std::vector<std::string> inputs{arguments.config};
  for (const auto& [written, path] : config.shape_files) inputs.push_back(path);
  // The output may be one of the results files, whose rows are then kept.
  check_destination(arguments.output, Output::results, {.inputs = inputs});
  const Merged merged = merge_results(arguments.files, config.cases,
                                      arguments.fleet ? RetriedElsewhere::keep : RetriedElsewhere::drop);
  for (const std::string& warning : merged.warnings) print_listing("warning", Colour::yellow, warning);
  for (const std::string& gap : merged.gaps) print_listing("incomplete", Colour::red, gap);
  warn_of_extension(arguments.output, "CSV");

  if (!arguments.overwrite) check_nothing_lost(arguments.output, merged.rows);
  write_results(arguments.output, merged.rows, warn);
  inform(fmt::format("{} from {} in {}", counted(merged.rows.size(), "row"),
                     counted(arguments.files.size(), "file"),
                     is_standard_output(arguments.output) ? "standard output" : arguments.output));
  return merged.gaps.empty() ? Exit::done : Exit::failed;
}

}  // namespace

void add_merge(CLI::App& app, Exit& exit) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command =
      add_command(app, "merge", "Join the results of shards, and say what is missing", examples);
  add_value(command, "files", "FILE", arguments->files, "Results files")->allow_extra_args()->required();
  add_value(command, "-o,--output", "FILE", arguments->output, "The joined file (default: standard output)");
  auto* config =
      add_value(command, "--config", "CONFIG", arguments->config, "The sweep that the files should cover");
  add_value(command, "--set", "KEY=VALUE", arguments->overrides,
            "With --config: an override that the runs were given")
      ->needs(config);
  command.add_flag("--fleet", arguments->fleet,
                   "Also keep a shard's failure if another machine has measured its case");
  add_overwrite(command, arguments->overwrite);
  command.callback([arguments, &exit] { exit = run(*arguments); });
}

}  // namespace dnnsweep
