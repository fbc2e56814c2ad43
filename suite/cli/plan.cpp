// The `plan` command: lists a sweep's cases with their work, and measures nothing.
#include <fmt/format.h>

#include <map>

#include "models/family.hpp"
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
#include "suite/measure/platform_case.hpp"
#include "suite/results/case_table.hpp"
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
  Work work = {};                                // on the platform that needs the most memory
  bool fits = true;                              // on every platform
  bool supported = true;                         // likewise
  bool times_out = false;                        // on some platform
  Seconds time{};                                // of all its rounds, on the platforms that can run it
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
    return {Platform{{"this host", {}}, place(), {.features = all_features()}}};
  }
}

/// The sweep on one platform.
class PlatformPlan {
 public:
  PlatformPlan(const Platform& platform, std::optional<std::int64_t> memory_bytes, const Method& method)
      : platform_(platform), memory_bytes_(memory_bytes), method_(method) {}

  void add(PlannedCase& planned, const Graph& graph) {
    const Work work = count_work(graph, platform_);
    if (work.least_memory_bytes > planned.work.least_memory_bytes) planned.work = work;
    if (memory_bytes_ && planned.spec.requests_max_batch())
      planned.batch_bound = std::min(planned.batch_bound.value_or(INT64_MAX),
                                     largest_batch_within(planned.spec, platform_, *memory_bytes_));
    const bool fits = work.least_memory_bytes <= memory_bytes_.value_or(INT64_MAX);
    const std::string refusal = why_unsupported(graph, platform_);
    planned.fits &= fits;
    planned.supported &= refusal.empty();
    too_large_ += !fits;
    if (!refusal.empty()) ++unsupported_[refusal];
    if (!fits || !refusal.empty()) return;

    const Ceilings rates = typical_rates(platform_);
    const Seconds time = estimate_round(planned.spec, work, method_, rates) * method_.rounds;
    const bool times_out = may_time_out(planned.spec, work, method_, rates);
    planned.time += time;
    planned.times_out |= times_out;
    too_slow_ += times_out;
    run_time_ += times_out ? method_.timeout : time;
    full_time_ += time;
  }

  std::string summary() const {
    std::string text = fmt::format("  {}: ", platform_.name());
    for (const auto& [reason, count] : unsupported_)
      text += fmt::format("{} will be unsupported ({}); ", fmt::group_digits(count), reason);
    text += memory_bytes_ ? fmt::format("{} will not fit in {} of memory", fmt::group_digits(too_large_),
                                        format_bytes(static_cast<double>(*memory_bytes_)))
                          : "its memory is unknown";
    text += run_time_ > Seconds{} ? "; roughly " + format_duration(run_time_) : "; nothing will be measured";
    if (too_slow_ > 0) {
      text += fmt::format(
          "; {} may exceed the timeout of {} (raise it with --set timeout=TIME, for a run of roughly {})",
          fmt::group_digits(too_slow_), format_duration(method_.timeout), format_duration(full_time_));
    }
    return text + '\n';
  }

 private:
  const Platform& platform_;
  std::optional<std::int64_t> memory_bytes_;
  const Method& method_;
  std::map<std::string, std::size_t> unsupported_;  // by the reason
  std::size_t too_large_ = 0;
  std::size_t too_slow_ = 0;
  Seconds run_time_{};
  Seconds full_time_{};  // if no case timed out
};

std::string as_csv(const std::vector<PlannedCase>& cases) {
  Cells header{"case"};
  for (const Key key : all_keys) header.emplace_back(name_of(key));
  header.insert(header.end(), {"params", "step_flops", "step_bytes", "intensity", "memory_bytes", "fits",
                               "estimated_s", "batch_bound", "supported", "times_out"});
  std::string text = csv_line(header);
  for (const auto& [spec, work, fits, supported, times_out, time, batch_bound] : cases) {
    Cells fields{spec.id()};
    for (const Key key : all_keys) fields.push_back(to_text(spec.get(key)));
    fields.insert(fields.end(),
                  {csv_integer(work.params), csv_integer(work.step_flops), csv_integer(work.step_bytes),
                   csv_real(work.intensity()), csv_integer(work.least_memory_bytes), fits ? "yes" : "no",
                   time > Seconds{} ? fmt::format("{:.1f}", time.count()) : "", csv_integer(batch_bound),
                   supported ? "yes" : "no", times_out ? "yes" : "no"});
    text += csv_line(fields);
  }
  return text;
}

std::string as_table(const std::vector<PlannedCase>& cases, const Screen& screen) {
  std::vector<Cells> rows;
  std::vector<const Case*> specs;
  rows.reserve(cases.size());
  for (const auto& [spec, work, fits, supported, times_out, time, batch_bound] : cases) {
    specs.push_back(&spec);
    rows.push_back({short_id(spec), format_count(work.params), format_count(work.step_flops),
                    format_number(work.intensity()), format_bytes(work.least_memory_bytes),
                    time > Seconds{} ? format_duration(time) : "",
                    batch_bound > 0 ? fmt::to_string(*batch_bound) : "", fits ? "" : "no",
                    supported ? "" : "no", times_out ? "may time out" : ""});
  }
  constexpr Align right = Align::right;
  const auto red = [](std::string_view) { return Colour::red; };
  const std::vector<TableColumn> columns{
      {"case", ColumnRole::id}, {"params", right},         {"FLOP/step", right},     {"FLOP/byte", right},
      {"least memory", right},  {"rough time", right},     {"batch at most", right}, {"fits", red},
      {"supported", red},       {"note", ColumnRole::note}};
  return format_case_table({columns, std::move(rows)}, specs, screen);
}

void plan_sweep(const SweepRequest& request, const std::string& output, const std::string& memory,
                bool overwrite) {
  const auto given_bytes = parse_bytes(memory);
  if (!memory.empty() && !given_bytes)
    throw InputError("--memory takes a size with its unit, such as 80GB or 512MiB, not " + in_quotes(memory));
  check_destination(output, Output::plan, {.inputs = input_files(request), .overwrite = overwrite});
  const Config config = resolve(request);
  const std::vector<Platform> platforms = platforms_or_host(request, config);
  std::vector<PlatformPlan> plans;
  for (const Platform& platform : platforms) {
    if (platform.card_index == 0)
      plans.emplace_back(platform, given_bytes ? given_bytes : platform.memory_bytes(), config.method);
  }
  std::vector<PlannedCase> cases;
  cases.reserve(config.cases.size());
  for (const Case& spec : config.cases) {
    const Graph graph = build_graph(spec);
    PlannedCase& planned = cases.emplace_back(spec);
    for (PlatformPlan& plan : plans) plan.add(planned, graph);
  }
  std::string summary = fmt::format("{}: {}\n", one_line(config.name), counted(cases.size(), "case"));
  for (const PlatformPlan& plan : plans) summary += plan.summary();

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
  const auto overwrite = std::make_shared<bool>();
  CLI::App& command =
      add_command(app, "plan", "List a sweep's cases with their work, and run nothing", examples);
  add_value(command, "-o,--output", "FILE", *output, "Write the cases as CSV; - is standard output");
  add_overwrite(command, *overwrite);
  add_value(command, "--memory", "SIZE", *memory,
            "Plan for this much memory, such as 80GB, and not for what is free here");
  add_sweep_options(command, *request);
  command.callback([=] { plan_sweep(*request, *output, *memory, *overwrite); });
}

}  // namespace dnnsweep
