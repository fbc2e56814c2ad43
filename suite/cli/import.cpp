// The `import` command: converts ParaDnn's JSON results.
#include <fmt/format.h>

#include "suite/cli/commands.hpp"
#include "suite/cli/console.hpp"
#include "suite/cli/no_effect.hpp"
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
  dnnsweep import mine.json --platform t4 --precision fp16 --peak-tflops 65 --bandwidth-gb 320)";

struct Arguments {
  std::string file;
  std::string output;
  analysis::PublishedPlatform platform;
};

void run(const Arguments& arguments) {
  check_destination(arguments.output, {arguments.file});
  const std::vector<Row> rows = analysis::import_paradnn(arguments.file, arguments.platform);
  warn_of_extension(arguments.output, "CSV");
  write_output(arguments.output, format_results(rows), warn);
  inform(fmt::format("{} in {}", count_statuses(rows),
                     is_standard_output(arguments.output) ? "standard output" : arguments.output));
}

}  // namespace

void add_import(CLI::App& app, Exit& /*exit*/) {
  const auto arguments = std::make_shared<Arguments>();
  analysis::PublishedPlatform& platform = arguments->platform;
  CLI::App& command = add_command(app, "import", "Turn ParaDnn's JSON results into a results file", examples);
  add_value(command, "file", "FILE", arguments->file, "ParaDnn's results of fully connected models")
      ->required();
  add_value(command, "-o,--output", "FILE", arguments->output, "The results (default: standard output)");
  add_value(command, "--platform", "NAME", platform.name,
            "tpu-v2, tpu-v3 or v100; any other name needs the next three options")
      ->required();
  add_value(command, "--precision", "PRECISION", platform.precision,
            "The precision that it ran in: fp32, tf32, bf16 or fp16");
  add_value(command, "--peak-tflops", "N", platform.peak_tflops_per_s,
            "Its peak in that precision, in TFLOP/s");
  add_value(command, "--bandwidth-gb", "N", platform.bandwidth_gb_per_s, "Its memory bandwidth, in GB/s");
  command.callback([arguments] { run(*arguments); });
}

}  // namespace dnnsweep
