// The `plan` command: lists a sweep's cases with their work, and measures nothing.
#include <fmt/format.h>

#include "models/family.hpp"
#include "suite/cli/case_table.hpp"
#include "suite/cli/commands.hpp"
#include "suite/cli/console.hpp"
#include "suite/cli/no_effect.hpp"
#include "suite/cli/options.hpp"
#include "suite/io/csv.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/output.hpp"
#include "suite/io/words.hpp"
#include "suite/measure/batch_search.hpp"
#include "suite/measure/estimate.hpp"
#include "suite/results/destination.hpp"
#include "suite/workers/machine.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep plan mine.yaml                    its cases, which of them fit, and a rough duration
  dnnsweep plan paradnn-fc -o cases.csv      the same as CSV
  dnnsweep plan llm --memory 80GB            what fits a machine that is not at hand
  dnnsweep plan paradnn-cnn --shard 0/8      one machine's share)";

struct PlannedCase {
  Case spec;
  Work work;
  bool fits = true;                              // on every platform
  Seconds time{};                                // of all its rounds, on the platforms where it fits
  bool times_out = false;                        // on some platform
  std::optional<std::int64_t> batch_bound = {};  // of a search, on the platform with the least memory
};

/// A sweep is often planned on another machine than the one that will run it.
std::vector<Platform> platforms_or_host(const SweepRequest& request, const Config& config) {
  try {
    std::vector<Platform> platforms = list_platforms(config);
    warn_of_unused_placement(request, config, platforms);
    return platforms;
  } catch (const InputError& error) {
    note(fmt::format("planning for this host's CPU, as {}", error.what()));
    return {Platform{{"this host", {}}, place()}};
  }
}

/// Adds each case's estimated time on the platform to its total, and gives a summary line.
std::string plan_on(const Platform& platform, std::optional<std::int64_t> memory_bytes, const Method& method,
                    std::vector<PlannedCase>& cases) {
  std::size_t too_large = 0;
  std::size_t too_slow = 0;
  Seconds total{};
  for (PlannedCase& planned : cases) {
    if (memory_bytes && planned.spec.requests_max_batch())
      planned.batch_bound = std::min(planned.batch_bound.value_or(INT64_MAX),
                                     largest_batch_within(planned.spec, *memory_bytes));
    if (memory_bytes && planned.work.least_memory_bytes > *memory_bytes) {
      planned.fits = false;
      ++too_large;
      continue;
    }
    const Seconds time =
        estimate_round(planned.spec, planned.work, method, typical_rates(platform)) * method.rounds;
    planned.time += time;
    total += time;
    if (estimate_step(planned.work, typical_rates(platform)) > method.timeout) {
      planned.times_out = true;
      ++too_slow;
    }
  }
  const std::string memory =
      memory_bytes ? fmt::format("{} will not fit in {} of memory", fmt::group_digits(too_large),
                                 format_bytes(static_cast<double>(*memory_bytes)))
                   : "its memory is unknown";
  const std::string timeouts =
      too_slow == 0 ? ""
                    : fmt::format("; {} may exceed the timeout of {} (raise it with --set timeout=TIME)",
                                  fmt::group_digits(too_slow), format_duration(method.timeout));
  return fmt::format("  {}: {}; roughly {}{}\n", platform.name(), memory, format_duration(total), timeouts);
}

std::string as_csv(const std::vector<PlannedCase>& cases) {
  Cells header{"case"};
  for (const Key key : all_keys) header.emplace_back(name_of(key));
  header.insert(header.end(), {"params", "step_flops", "step_bytes", "intensity", "memory_bytes", "fits",
                               "estimated_s", "batch_bound"});
  std::string text = csv_line(header);
  for (const auto& [spec, work, fits, time, times_out, batch_bound] : cases) {
    Cells fields{spec.id()};
    for (const Key key : all_keys) fields.push_back(to_text(spec.get(key)));
    fields.insert(fields.end(),
                  {csv_integer(work.params), csv_integer(work.step_flops), csv_integer(work.step_bytes),
                   csv_real(work.intensity()), csv_integer(work.least_memory_bytes), fits ? "yes" : "no",
                   time > Seconds{} ? fmt::format("{:.1f}", time.count()) : "", csv_integer(batch_bound)});
    text += csv_line(fields);
  }
  return text;
}

std::string as_table(const std::vector<PlannedCase>& cases, const Screen& screen) {
  std::vector<CaseRow> rows;
  rows.reserve(cases.size());
  for (const auto& [spec, work, fits, time, times_out, batch_bound] : cases) {
    rows.push_back({&spec,
                    {short_id(spec), format_count(work.params), format_count(work.step_flops),
                     format_number(work.intensity()), format_bytes(work.least_memory_bytes),
                     time > Seconds{} ? format_duration(time) : "",
                     batch_bound > 0 ? fmt::to_string(*batch_bound) : "", fits ? "" : "no",
                     times_out && screen.is_terminal() ? "One step may take longer than the timeout." : ""}});
  }
  constexpr Align right = Align::right;
  const auto red = [](std::string_view) { return Colour::red; };
  const std::vector<TableColumn> columns{{{"case"}, ColumnRole::id},
                                         {{"params", right}},
                                         {{"FLOP/step", right}},
                                         {{"FLOP/byte", right}},
                                         {{"least memory", right}},
                                         {{"rough time", right}},
                                         {{"batch at most", right}},
                                         {{"fits", Align::left, red}},
                                         {{"note", Align::left, red}, ColumnRole::note}};
  return format_case_table(columns, std::move(rows), screen);
}

void plan_sweep(const SweepRequest& request, const std::string& output, const std::string& memory) {
  const auto given_bytes = parse_bytes(memory);
  if (!memory.empty() && !given_bytes)
    throw InputError("--memory takes a size with its unit, such as 80GB or 512MiB, not " + in_quotes(memory));
  // A `run` command line is easily edited into `plan`, whose -o must not replace the results.
  check_destination(output, input_files(request), MayReplace::plan);
  const Config config = resolve(request);
  std::vector<PlannedCase> cases;
  cases.reserve(config.cases.size());
  for (const Case& spec : config.cases) cases.push_back({spec, count_work(build_graph(spec))});
  std::string summary = fmt::format("{}: {}\n", one_line(config.name), counted(cases.size(), "case"));
  for (const Platform& platform : platforms_or_host(request, config)) {
    if (platform.card_index == 0)
      summary += plan_on(platform, given_bytes ? given_bytes : platform.memory_bytes(), config.method, cases);
  }

  if (output.empty()) {
    const Screen screen = screen_of(stdout);
    return write_output("-", as_table(cases, screen) + '\n' + wrap(summary, screen, 4));
  }
  warn_of_extension(output, "CSV");
  write_output(output, as_csv(cases), warn);
  std::FILE* stream = is_standard_output(output) ? stderr : stdout;
  if (!is_quiet()) std::fputs(wrap(summary, screen_of(stream), 4).c_str(), stream);
}

}  // namespace

void add_plan(CLI::App& app, Exit& /*exit*/) {
  const auto request = std::make_shared<SweepRequest>();
  const auto output = std::make_shared<std::string>();
  const auto memory = std::make_shared<std::string>();
  CLI::App& command =
      add_command(app, "plan", "List a sweep's cases with their work, and run nothing", examples);
  add_value(command, "-o,--output", "FILE", *output, "Write the cases as CSV; - is standard output");
  add_value(command, "--memory", "SIZE", *memory,
            "Plan for this much memory, such as 80GB, and not for what is free here");
  add_sweep_options(command, *request);
  command.callback([request, output, memory] { plan_sweep(*request, *output, *memory); });
}

}  // namespace dnnsweep
