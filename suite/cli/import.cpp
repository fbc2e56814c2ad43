// The `import` command: converts ParaDnn's JSON results, or anyone's CSV.
#include <fmt/format.h>

#include "suite/cli/commands.hpp"
#include "suite/cli/console.hpp"
#include "suite/cli/no_effect.hpp"
#include "suite/cli/options.hpp"
#include "suite/io/output.hpp"
#include "suite/results/columns.hpp"
#include "suite/results/csv_import.hpp"
#include "suite/results/destination.hpp"
#include "suite/results/paradnn.hpp"
#include "suite/results/prices.hpp"
#include "suite/results/results_table.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep import tpu_fc.json --platform tpu-v2 -o tpu.csv
  dnnsweep import mine.json --platform t4 --precision fp16 --peak-tflops 65 --bandwidth-gb 320
  dnnsweep import theirs.csv --platform a100 -o a100.csv --set model=resnet50 --set mode=infer \
      --column batch=bs --column precision=dtype --column step_ms=latency)";

struct Arguments {
  std::string file;
  std::string output;
  PublishedPlatform platform;
  CsvMapping mapping;
  std::string price;
  bool overwrite = false;
};

void run(const Arguments& arguments) {
  check_destination(arguments.output, Output::imported,
                    {.inputs = {arguments.file}, .overwrite = arguments.overwrite});
  Prices prices(arguments.price.empty() ? std::vector<std::string>() : std::vector{arguments.price});
  auto [rows, notes] = arguments.mapping.columns.empty()
                           ? ImportedRows{import_paradnn(arguments.file, arguments.platform), {}}
                           : import_csv(arguments.file, arguments.platform, arguments.mapping);
  prices.apply(rows);
  for (const std::string& text : notes) note(text);
  warn_of_extension(arguments.output, "CSV");
  write_output(arguments.output, format_results(rows), warn);
  inform(fmt::format("{} in {}", count_statuses(rows),
                     is_standard_output(arguments.output) ? "standard output" : arguments.output));
}

}  // namespace

void add_import(CLI::App& app, Exit& /*exit*/) {
  const auto arguments = std::make_shared<Arguments>();
  PublishedPlatform& platform = arguments->platform;
  CLI::App& command =
      add_command(app, "import", "Turn other people's CSV, or ParaDnn's JSON, into a results file", examples);
  add_value(command, "file", "FILE", arguments->file,
            "A CSV file, or ParaDnn's results of fully connected models")
      ->required();
  add_value(command, "-o,--output", "FILE", arguments->output, "The results (default: standard output)");
  add_overwrite(command, arguments->overwrite);
  add_value(command, "--platform", "NAME", platform.name,
            "Its name. For ParaDnn's JSON, any but tpu-v2, tpu-v3 and v100 needs the next three options")
      ->required();
  add_value(command, "--precision", "PRECISION", platform.precision,
            "The precision that it ran in: fp32, tf32, bf16 or fp16");
  add_value(command, "--peak-tflops", "NUMBER", platform.peak_tflops_per_s,
            "Its peak in that precision, in TFLOP/s");
  add_value(command, "--bandwidth-gb", "NUMBER", platform.bandwidth_gb_per_s,
            "Its memory bandwidth, in GB/s");
  add_price(command, arguments->price);
  command.option_defaults()->group("For CSV");
  CsvMapping& mapping = arguments->mapping;
  auto* column = add_value(command, "--column", "KEY=COLUMN", mapping.columns,
                           "The column with a key of a case, the device, or a timing: step_s, step_ms, "
                           "step_us, steps_per_s, examples_per_s or tokens_per_s");
  add_value(command, "--set", "KEY=VALUE", mapping.constants, "A key that is the same in all rows")
      ->needs(column);
  add_value(command, "--where", "TEST", mapping.conditions, "Only the rows that pass, as in gpu=A100")
      ->needs(column);
  command.add_flag("--skip-invalid", mapping.skip_invalid, "Pass over the rows that give no valid case")
      ->needs(column);
  command.callback([arguments] { run(*arguments); });
}

}  // namespace dnnsweep
