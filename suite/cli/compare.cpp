// The `compare` command: speedups and verdicts, and the regression gate.
#include <fmt/format.h>

#include "suite/cli/commands.hpp"
#include "suite/cli/console.hpp"
#include "suite/cli/no_effect.hpp"
#include "suite/cli/options.hpp"
#include "suite/compare/formats.hpp"
#include "suite/compare/remeasure.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/output.hpp"
#include "suite/io/words.hpp"
#include "suite/measure/measure_like.hpp"
#include "suite/results/columns.hpp"
#include "suite/results/destination.hpp"
#include "suite/workers/worker.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep compare cpu.csv gpu.csv -o speedups.csv             two platforms
  dnnsweep compare both.csv --base old --new new               two backends of one file
  dnnsweep compare fp32.csv bf16.csv --ignore precision        two precisions
  dnnsweep compare base/*.csv tonight.csv --gate --remeasure   several nights as the baseline
  dnnsweep compare a.csv b.csv -o summary.md -o junit.xml      for a CI system
  dnnsweep compare a.csv b.csv --by cost --price H100=2.5      which gives more for a dollar
  dnnsweep compare --fleet nodes/*.csv --gate                  find a slow host or card
  dnnsweep compare old-profile.csv new-profile.csv --top 10    the operations that changed)";

struct Arguments {
  std::vector<std::string> files;
  InputOptions input;
  Selection selection;
  std::vector<std::string> outputs;
  std::string format;
  std::string base_json;
  std::string good_rows;
  std::string threshold = "5%";
  std::string drift;
  std::string allow;
  std::string by = "time";
  std::optional<int> top;
  bool overwrite = false;
  bool fleet = false;
  bool gate = false;
  bool strict = false;
  bool remeasure = false;
  int rounds = static_cast<int>(RemeasurePlan{}.rounds);
  std::string patience = format_duration(RemeasurePlan{}.patience);
  std::vector<std::string> base_backends;
  RemeasureSetup setup;
  SweepRequest sweep;  // which names the modules that may run
};

void add_baseline_build(const std::string& given, std::span<const Pair> pairs, RemeasurePlan& plan,
                        RemeasureSetup& setup) {
  if (given.find('=') == std::string::npos) {
    throw InputError("--base-backend: expected LABEL=PATH, not " + in_quotes(given));
  }
  const std::string label = find_backend(given).label;
  if (!pairs.empty() &&
      std::ranges::none_of(pairs, [&](const Pair& pair) { return pair.row().backend == label; })) {
    throw InputError("--base-backend: NEW has no backend " + in_quotes(label));
  }
  if (!plan.baseline_builds.insert(label).second) {
    throw InputError(fmt::format("--base-backend: {} is given twice", in_quotes(label)));
  }
  setup.baseline_builds.push_back(label_of_baseline_build(label) + given.substr(given.find('=')));
}

Criteria criteria_of(const Arguments& arguments) {
  Criteria criteria{.threshold = parse_fraction(arguments.threshold, "--threshold"),
                    .strict = arguments.strict,
                    .metric = from_name<Metric>(arguments.by).value()};
  if (!arguments.drift.empty()) criteria.drift = parse_fraction(arguments.drift, "--drift");
  if (!arguments.allow.empty()) criteria.allowances = read_allowances(arguments.allow);
  return criteria;
}

Comparison remeasure(const std::vector<Pair>& pairs, const Criteria& criteria, const Arguments& arguments,
                     std::deque<Row>& storage) {
  if (criteria.metric != Metric::time) throw InputError("--remeasure compares only by time");
  const auto patience = parse_duration(arguments.patience);
  if (!patience)
    throw InputError("--patience: expected a duration such as 30s, not " + in_quotes(arguments.patience));
  RemeasurePlan plan{static_cast<std::size_t>(arguments.rounds), *patience};
  RemeasureSetup setup = arguments.setup;
  if (!arguments.sweep.config.empty()) requested_config(arguments.sweep);  // adds its models' files
  for (const std::string& given : arguments.base_backends) add_baseline_build(given, pairs, plan, setup);
  std::size_t announced = 0;
  const auto measure_again = [&](const Rows& rows, int rounds, Seconds least_sample_time) {
    if (std::exchange(announced, rows.size()) != rows.size())
      inform("Re-measuring " + counted(rows.size(), "row"));
    return measure_like(rows, rounds, least_sample_time, setup);
  };
  return compare_and_remeasure(pairs, criteria, plan, measure_again, storage);
}

using Formatter = std::function<std::string(Format, const Screen&)>;

void write_all(const Formatter& formatter, const Arguments& arguments) {
  const auto write = [&](const std::string& path, Format format) {
    write_output(path, formatter(format, is_standard_output(path) ? screen_of(stdout) : Screen()), warn);
  };
  const auto format = from_name<Format>(arguments.format);
  const auto& outputs = arguments.outputs;
  if (std::ranges::none_of(outputs, [](const std::string& path) { return is_standard_output(path); })) {
    const Format shown = outputs.empty() && format ? *format : Format::table;
    const bool is_only_result = outputs.empty() && (format || !(arguments.gate || arguments.strict));
    if (is_only_result || !is_quiet()) write({}, shown);
  }
  for (const std::string& path : outputs) {
    if (!format && format_of(path) == Format::csv) warn_of_extension(path, "CSV");
    write(path, format.value_or(format_of(path)));
  }
}

void warn_of_unused_options(std::span<const Pair> pairs, const Arguments& arguments) {
  const auto any_row = [&](const auto& test) { return std::ranges::any_of(pairs, test, &Pair::row); };
  if (arguments.top) warn_no_effect("--top", "it applies only to profiles");
  const std::string& device = arguments.setup.device;
  if (!device.empty() && !device.starts_with("cpu") &&
      !any_row([](const Row& row) { return !row.threads; })) {
    warn_no_effect("--device " + device, "no row was measured on a GPU");
  }
  for (const std::string& given : arguments.setup.backends) {
    if (any_row([&](const Row& row) { return given.starts_with(row.backend + "="); })) continue;
    warn_no_effect("--backend " + given, "it takes LABEL=PATH, where LABEL is a backend of NEW");
  }
}

Exit close_gate(const Arguments& arguments, bool passed, const std::string& line) {
  if (!arguments.gate && !arguments.strict) return Exit::done;
  const Screen screen = screen_of(stderr);
  std::fflush(stdout);
  if (!passed || !is_quiet())
    fmt::print(stderr, "{}\n",
               paint(wrap(one_line(line), screen), passed ? Colour::green : Colour::red, screen));
  return passed ? Exit::done : Exit::failed;
}

Exit compare_members(std::vector<InputFile> files, const Criteria& criteria, const Arguments& arguments) {
  std::erase_if(files, [](const InputFile& file) { return file.rows.empty() && file.left_out > 0; });
  const std::vector<MemberFinding> findings = compare_fleet(side_of(files), criteria);
  if (std::ranges::all_of(findings, [](const MemberFinding& each) {
        return each.verdict == Verdict::inconclusive && each.cases == 0;
      })) {
    throw InputError(
        fmt::format("--fleet needs two hosts or cards that timed the same case with the same backend, device "
                    "and threads{}",
                    criteria.metric == Metric::time
                        ? ""
                        : fmt::format(", or else the rows have {}", remedy_for(criteria.metric))));
  }
  write_all(std::bind_front(format_fleet, findings, criteria), arguments);
  const bool passed = std::ranges::none_of(
      findings, [&](const MemberFinding& each) { return criteria.fails_on(each.verdict); });
  return close_gate(arguments, passed, passed ? "The gate passed." : "The gate failed.");
}

Exit compare_profiles(std::span<const InputFile> files, const Criteria& criteria,
                      const Arguments& arguments) {
  const std::vector<ProfilePair> pairs = join_profiles(files, arguments.selection);
  if (arguments.gate || arguments.strict || arguments.remeasure || !arguments.base_json.empty() ||
      !arguments.good_rows.empty() || criteria.metric != Metric::time)
    throw InputError(
        "--gate, --strict, --remeasure, --base-json, --good-rows and --by need results, not profiles");
  write_all(std::bind_front(format_operations, pairs, criteria.threshold, arguments.top.value_or(INT_MAX)),
            arguments);
  return Exit::done;
}

Exit compare_cases(std::span<const InputFile> files, const Criteria& criteria, const Arguments& arguments) {
  std::vector<Pair> pairs = select_and_join(files, arguments.selection);
  warn_of_unused_options(pairs, arguments);
  if (!arguments.good_rows.empty())
    write_output(arguments.good_rows, format_results(good_rows(pairs, criteria)), warn);
  std::deque<Row> remeasured;
  const Comparison comparison = arguments.remeasure ? remeasure(pairs, criteria, arguments, remeasured)
                                                    : compare(std::move(pairs), criteria);
  const auto lacking = std::ranges::find_if(comparison.findings, &Finding::lacks_metric);
  if (comparison.matched == 0 && lacking != comparison.findings.end())
    throw InputError(fmt::format("--by {}: {}", arguments.by, lacking->note));
  write_all(std::bind_front(format_comparison, std::cref(comparison)), arguments);
  if (!arguments.base_json.empty())
    write_output(arguments.base_json, format_benchmark_json(comparison, &Pair::baseline), warn);
  return close_gate(arguments, comparison.passes_gate(), gate_line(comparison));
}

Exit run(Arguments arguments) {
  OutputContext context{.inputs = arguments.files, .overwrite = arguments.overwrite};
  context.inputs.push_back(arguments.allow);
  for (const std::string& path : arguments.outputs) check_destination(path, Output::comparison, context);
  check_destination(arguments.base_json, Output::comparison, context);
  check_destination(arguments.good_rows, Output::measurements, context);
  const Criteria criteria = criteria_of(arguments);
  // One file may be compared with itself, but a baseline of several must not hold NEW.
  arguments.input.allow_repeats = arguments.files.size() == 2 && !arguments.fleet;
  std::vector<InputFile> files = read_inputs(arguments.files, arguments.input, warn);
  const auto profiles =
      std::ranges::find_if(files, [](const InputFile& file) { return !file.profiles.empty(); });
  if (profiles == files.end())
    return arguments.fleet ? compare_members(std::move(files), criteria, arguments)
                           : compare_cases(files, criteria, arguments);
  if (arguments.fleet) throw InputError(profiles->name + ": --fleet takes results, not profiles");
  return compare_profiles(files, criteria, arguments);
}

void add_remeasure_options(CLI::App& command, Arguments& arguments) {
  auto* remeasure = command.add_flag("--remeasure", arguments.remeasure,
                                     "Measure the cases that look slower again, here, before judging them");
  const auto add = [&](const char* name, auto& value, const char* kind, const char* help) {
    return add_value(command, name, kind, value, help)->needs(remeasure)->group("With --remeasure");
  };
  add("--rounds", arguments.rounds, "N", "The minimum number of rounds for a possible regression, from 3")
      ->check(CLI::Range(3, 10'000))
      ->capture_default_str();
  add("--patience", arguments.patience, "TIME", "How long to keep measuring after those rounds")
      ->capture_default_str();
  add("--backend", arguments.setup.backends, "LABEL=PATH", "The program of a labelled backend");
  add("--base-backend", arguments.base_backends, "LABEL=PATH",
      "BASE's build of a backend, to interleave with NEW's");
  add("--config", arguments.sweep.config, "CONFIG", "The run's config, without which no `module` is run");
  add("--set", arguments.sweep.overrides, "KEY=VALUE", "What the run changed in that config")
      ->needs("--config");
  add("--cores", arguments.setup.cores, "N,N", "The logical CPUs that the run used")->delimiter(',');
  add("--device", arguments.setup.device, "INDEX", "The device that the run used");
}

}  // namespace

void add_compare(CLI::App& app, Exit& exit) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command = add_command(
      app, "compare", "Give speedups and verdicts for platforms, builds, nights or a fleet", examples);
  const auto add = [&](const char* name, auto& value, const char* kind, const char* help) {
    return add_value(command, name, kind, value, help);
  };
  Selection& selection = arguments->selection;
  command
      .add_option("files", arguments->files,
                  "BASE NEW; several BASE files are several runs; one file may hold both sides")
      ->type_name("FILE")
      ->required();
  add("-o,--output", arguments->outputs, "FILE",
      "CSV, or by its extension Markdown (.md), JUnit (.xml), Google Benchmark (.json)");
  const auto formats = names(Format{});
  add("--format", arguments->format, "FORMAT",
      "table, csv, markdown, junit or benchmark; for the output files, or else for standard output")
      ->check(CLI::IsMember(formats));
  add("--base-json", arguments->base_json, "FILE", "BASE as Google Benchmark JSON, to go with NEW's");
  add("--good-rows", arguments->good_rows, "FILE",
      "NEW's rows without the slower and failed ones, for a baseline");
  add_overwrite(command, arguments->overwrite);
  add("--base", selection.baseline, "KEY=VALUE",
      "BASE's rows: by backend, device, threads, host, run_id, tag or a key of a case");
  add("--new", selection.candidate, "KEY=VALUE", "NEW's rows, likewise; a name alone is a backend");
  add("--ignore", selection.ignored, "KEY", "Join cases that differ in this key")->delimiter(',');
  add("--threshold", arguments->threshold, "PERCENT", "The smallest change that counts")
      ->capture_default_str();
  add("--drift", arguments->drift, "PERCENT",
      "How much slower a whole run may be (default: as the rounds vary)");
  command.add_flag("--gate", arguments->gate,
                   "Exit with 1 on slower, missing, failed, mismatch, or no case in common");
  command.add_flag("--strict", arguments->strict, "Like --gate, but also fail on inconclusive");
  add("--allow", arguments->allow, "FILE",
      "Known slowdowns: one pattern per line, with an optional limit such as 15%");
  const auto metrics = names(Metric{});
  add("--by", arguments->by, "METRIC", "time, energy or cost, each for one example")
      ->check(CLI::IsMember(metrics))
      ->capture_default_str();
  add_input_options(command, arguments->input);
  add_top(command, arguments->top, "Of two profiles, only the N largest losses");
  auto* fleet = command.add_flag("--fleet", arguments->fleet,
                                 "Compare each host or card in the files with the median of all");
  add_remeasure_options(command, *arguments);
  for (const char* other : {"--base", "--new", "--ignore", "--drift", "--allow", "--base-json", "--good-rows",
                            "--top", "--remeasure"})
    fleet->excludes(other);
  command.callback([arguments, &exit] { exit = run(*arguments); });
}

}  // namespace dnnsweep
