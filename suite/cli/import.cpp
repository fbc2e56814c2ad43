#include <fmt/format.h>

#include "suite/cli/commands.hpp"
#include "suite/cli/options.hpp"
#include "suite/cli/results_table.hpp"
#include "suite/io/output.hpp"
#include "suite/results/columns.hpp"
#include "suite/results/destination.hpp"
#include "suite/results/paradnn.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep import tpu_fc.json --platform tpu-v2 -o tpu.csv
  dnnsweep import mine.json --platform t4 --precision fp16 --peak-tflops 65 --bandwidth-gb 320 -o t4.csv)";

struct Arguments {
  std::string file;
  std::string output;
  analysis::PublishedPlatform platform;
};

void run(const Arguments& arguments) {
  check_destination(arguments.output, {arguments.file});
  const std::vector<Row> rows = analysis::import_paradnn(arguments.file, arguments.platform);
  write_output(arguments.output, format_results(rows));
  fmt::print(stderr, "{} in {}\n", count_statuses(rows),
             is_standard_output(arguments.output) ? "standard output" : arguments.output);
}

}  // namespace

void add_import(CLI::App& app, Exit& /*exit*/) {
  const auto arguments = std::make_shared<Arguments>();
  analysis::PublishedPlatform& platform = arguments->platform;
  CLI::App& command = *app.add_subcommand("import", "Turn ParaDnn's JSON results into a results file");
  add_value(command, "file", "FILE", arguments->file, "ParaDnn's results of fully connected models")
      ->required();
  add_value(command, "-o,--output", "FILE", arguments->output, "The results (default: standard output)");
  add_value(command, "--platform", "NAME", platform.name,
            "tpu-v2, tpu-v3 or v100; any other needs the next three")
      ->required();
  add_value(command, "--precision", "NAME", platform.precision, "What it ran in: fp32, tf32, bf16 or fp16");
  add_value(command, "--peak-tflops", "N", platform.peak_tflops_per_s,
            "Its peak in that precision, in TFLOP/s");
  add_value(command, "--bandwidth-gb", "N", platform.bandwidth_gb_per_s, "Its memory bandwidth, in GB/s");
  command.footer(examples);
  command.callback([arguments] { run(*arguments); });
}

}  // namespace dnnsweep
