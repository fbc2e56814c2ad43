#include <fmt/format.h>

#include "suite/cli/commands.hpp"
#include "suite/cli/options.hpp"
#include "suite/cli/remeasuring.hpp"
#include "suite/compare/baseline_build.hpp"
#include "suite/compare/formats.hpp"
#include "suite/compare/remeasure.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/output.hpp"
#include "suite/io/words.hpp"
#include "suite/results/destination.hpp"
#include "suite/workers/worker.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep compare cpu.csv gpu.csv -o speedups.csv             two platforms
  dnnsweep compare both.csv --base old --new new               two backends of one file
  dnnsweep compare fp32.csv bf16.csv --ignore precision        two precisions
  dnnsweep compare base/*.csv tonight.csv --gate --remeasure   several nights as the baseline
  dnnsweep compare a.csv b.csv -o summary.md -o junit.xml      for a CI system)";

struct Arguments {
  Selection selection;
  std::vector<std::string> outputs;
  std::string format;
  std::string base_json;
  std::string threshold = "5%";
  std::string drift;
  std::string allow;
  bool gate = false;
  bool strict = false;
  bool remeasure = false;
  int rounds = static_cast<int>(RemeasurePlan{}.rounds);
  std::string patience = format_duration(RemeasurePlan{}.patience);
  std::vector<std::string> base_backends;
  RemeasureSetup setup;
};

void add_baseline_build(const std::string& given, std::span<const Pair> pairs, RemeasurePlan& plan,
                        RemeasureSetup& setup) {
  if (given.find('=') == std::string::npos) {
    throw InputError("--base-backend: expected LABEL=PATH, not " + in_quotes(given));
  }
  const std::string label = find_backend(given).label;
  if (std::ranges::none_of(pairs, [&](const Pair& pair) { return pair.row().backend == label; })) {
    throw InputError("--base-backend: NEW has no backend " + in_quotes(label));
  }
  if (!plan.baseline_builds.insert(label).second) {
    throw InputError(fmt::format("--base-backend: {} is given twice", in_quotes(label)));
  }
  setup.baseline_builds.push_back(label_of_baseline_build(label) + given.substr(given.find('=')));
}

Comparison judge(std::span<Pair> pairs, const Arguments& arguments) {
  Criteria criteria{.threshold = parse_fraction(arguments.threshold, "--threshold"),
                    .strict = arguments.strict};
  if (!arguments.drift.empty()) criteria.drift = parse_fraction(arguments.drift, "--drift");
  if (!arguments.allow.empty()) criteria.allowances = read_allowances(arguments.allow);
  if (!arguments.remeasure) return compare(pairs, criteria);

  const auto patience = parse_duration(arguments.patience);
  if (!patience)
    throw InputError("--patience: expected a duration such as 30s, not " + in_quotes(arguments.patience));
  RemeasurePlan plan{static_cast<std::size_t>(arguments.rounds), *patience};
  RemeasureSetup setup = arguments.setup;
  for (const std::string& given : arguments.base_backends) add_baseline_build(given, pairs, plan, setup);
  std::size_t announced = 0;
  return compare_and_remeasure(pairs, criteria, plan, [&](const std::vector<const Row*>& rows, int rounds) {
    if (std::exchange(announced, rows.size()) != rows.size()) {
      fmt::print(stderr, "Re-measuring {}\n", counted(rows.size(), "row"));
    }
    return measure_like(rows, rounds, setup);
  });
}

void write_all(const Comparison& comparison, const Arguments& arguments) {
  const auto format = from_name<Format>(arguments.format);
  const auto& outputs = arguments.outputs;
  if (std::ranges::none_of(outputs, [](const std::string& path) { return is_standard_output(path); })) {
    write_output({}, format_comparison(comparison, outputs.empty() && format ? *format : Format::table));
  }
  for (const std::string& path : outputs) {
    write_output(path, format_comparison(comparison, format.value_or(format_of(path))));
  }
  if (!arguments.base_json.empty())
    write_output(arguments.base_json, format_benchmark_json(comparison, &Pair::baseline));
}

Exit run(const Arguments& arguments) {
  std::vector<std::string> inputs = arguments.selection.files;
  inputs.push_back(arguments.allow);
  for (const std::string& path : arguments.outputs) check_destination(path, inputs);
  check_destination(arguments.base_json, inputs);
  std::vector<Pair> pairs = read_pairs(arguments.selection);
  const Comparison comparison = judge(pairs, arguments);
  write_all(comparison, arguments);
  if (!arguments.gate && !arguments.strict) return Exit::done;
  std::fflush(stdout);
  fmt::print(stderr, "{}\n", gate_line(comparison));
  return comparison.passes_gate() ? Exit::done : Exit::failed;
}

void add_remeasure_options(CLI::App& command, Arguments& arguments) {
  auto* remeasure = command.add_flag("--remeasure", arguments.remeasure,
                                     "Measure the cases that look slower again, here, before judging them");
  remeasure->group("Re-measuring");
  const auto add = [&](const char* name, auto& value, const char* kind, const char* help) {
    return add_value(command, name, kind, value, help)->needs(remeasure)->group("Re-measuring");
  };
  add("--rounds", arguments.rounds, "N", "The least rounds for a case that still looks slower")
      ->check(CLI::Range(3, 10'000))
      ->capture_default_str();
  add("--patience", arguments.patience, "TIME", "How long to go on beyond those rounds")
      ->capture_default_str();
  add("--backend", arguments.setup.backends, "LABEL=PATH", "The program of a labelled backend");
  add("--base-backend", arguments.base_backends, "LABEL=PATH",
      "BASE's build of a backend, to interleave with NEW's");
  add("--cores", arguments.setup.cores, "N,N", "The logical CPUs that the run used")->delimiter(',');
  add("--device", arguments.setup.device, "INDEX", "The device that the run used");
}

}  // namespace

void add_compare(CLI::App& app, Exit& exit) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command =
      *app.add_subcommand("compare", "Give speedups and verdicts for two platforms, builds or nights");
  const auto add = [&](const char* name, auto& value, const char* kind, const char* help) {
    return add_value(command, name, kind, value, help);
  };
  Selection& selection = arguments->selection;
  command
      .add_option("files", selection.files,
                  "BASE NEW; several BASE files are several runs; one file may hold both sides")
      ->type_name("FILE")
      ->required();
  add("-o,--output", arguments->outputs, "FILE",
      "CSV, or by its extension Markdown (.md), JUnit (.xml), Google Benchmark (.json)");
  const auto formats = names(Format{});
  add("--format", arguments->format, "NAME", "Of the output files, or else of standard output")
      ->check(CLI::IsMember(std::vector<std::string>(formats.begin(), formats.end())));
  add("--base-json", arguments->base_json, "FILE", "BASE as Google Benchmark JSON, to go with NEW's");
  add("--base", selection.baseline, "KEY=VALUE",
      "BASE's rows: by backend, device, threads, host, run_id, tag or a key of a case");
  add("--new", selection.candidate, "KEY=VALUE", "NEW's rows, likewise; a name alone is a backend");
  add("--ignore", selection.ignored, "KEY", "Join cases that differ in this key")->delimiter(',');
  add("--threshold", arguments->threshold, "PERCENT", "The smallest change that counts")
      ->capture_default_str();
  add("--drift", arguments->drift, "PERCENT", "How far whole runs drift; by default as the files show");
  command.add_flag("--gate", arguments->gate,
                   "Exit with 1 on slower, missing, failed, mismatch, or no case in common");
  command.add_flag("--strict", arguments->strict, "As --gate, and also on inconclusive");
  add("--allow", arguments->allow, "FILE",
      "Known slowdowns: a pattern a line, with an optional limit such as 15%");
  add_remeasure_options(command, *arguments);
  command.footer(examples);
  command.callback([arguments, &exit] { exit = run(*arguments); });
}

}  // namespace dnnsweep
