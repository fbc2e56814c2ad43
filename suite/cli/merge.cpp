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
  dnnsweep merge nodes/*.csv -o fleet.csv --fleet             keep the rows of every host

The rows are always written. The exit status is 1 if cases are missing.)";

struct Arguments {
  std::vector<std::string> files;
  std::string output;
  std::string config;
  std::vector<std::string> overrides;
  bool overwrite = false;
  bool fleet = false;
};

Exit run(const Arguments& arguments) {
  const Config config =
      arguments.config.empty() ? Config() : load_config(arguments.config, arguments.overrides);
  std::vector<std::string> inputs{arguments.config};
  for (const auto& [written, path] : config.shape_files) inputs.push_back(path);
  // The output may be one of the results files, whose rows are then kept.
  check_destination(arguments.output, inputs, MayReplace::any_file);
  const Merged merged =
      merge_results(arguments.files, config.cases, arguments.fleet ? Keep::each_host : Keep::one);
  for (const std::string& warning : merged.warnings) warn(warning);
  for (const std::string& gap : merged.gaps) print_labelled("incomplete", Colour::red, gap);
  warn_of_extension(arguments.output, "CSV");
  if (arguments.overwrite && is_standard_output(arguments.output))
    warn_no_effect("--overwrite", "-o names no file");

  if (!arguments.overwrite) check_nothing_lost(arguments.output, merged.rows);
  write_output(arguments.output, format_results(merged.rows), warn);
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
  command.add_option("files", arguments->files, "Results files")->type_name("FILE")->required();
  command.add_option("-o,--output", arguments->output, "The joined file (default: standard output)")
      ->type_name("FILE");
  auto* config = command.add_option("--config", arguments->config, "The sweep that the files should cover")
                     ->type_name("CONFIG");
  command.add_option("--set", arguments->overrides, "With --config: an override that the runs were given")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false)
      ->needs(config);
  command.add_flag("--fleet", arguments->fleet, "Keep a row of each case for every host and card");
  command.add_flag("--overwrite", arguments->overwrite, "Replace the output even if rows in it are lost");
  command.callback([arguments, &exit] { exit = run(*arguments); });
}

}  // namespace dnnsweep
