#include "suite/cli/run_command.hpp"

#include "suite/cli/commands.hpp"
#include "suite/cli/options.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep run                                          the default sweep, in about a minute
  dnnsweep run mine.yaml -o mine.csv --threads 1,2      your own sweep, on one thread and on two
  dnnsweep run nightly --set precision=bf16             a preset with one key changed
  dnnsweep run --backend cudnn --device 1               on the second GPU
  dnnsweep run paradnn-fc -o fc.csv --budget 2h         an even sample of a large grid
  dnnsweep run paradnn-fc -o fc.csv --resume            the rest of it
  dnnsweep run --case resnet50/batch=8/infer            one case

`dnnsweep info` lists the backends, the presets and the models.)";

}  // namespace

void add_run(CLI::App& app, Exit& exit) {
  const auto request = std::make_shared<RunRequest>();
  CLI::App& command = *app.add_subcommand("run", "Measure a sweep and write its results as CSV");
  add_value(command, "-o,--output", "FILE", request->output,
            "The results, or - for standard output (default: a new file in results/)");
  add_sweep_options(command, request->sweep);
  add_value(command, "--tag", "KEY=VALUE", request->tags, "A label for every row; may be repeated");
  add_value(command, "--budget", "TIME", request->budget,
            "Measure what fits in this time, such as 2h, spread evenly over the grid");
  command.add_flag("--resume", request->resume, "Measure only what the file lacks");
  command.add_flag("--retry-failed", request->retry_failed, "Resume, and measure the file's failures again");
  command.add_flag("--overwrite", request->overwrite, "Replace the file if it exists");
  command.footer(examples);
  command.callback([request, &exit] { exit = run_sweep(*request) ? Exit::done : Exit::failed; });
}

}  // namespace dnnsweep
