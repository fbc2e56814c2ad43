#include "suite/cli/plan_command.hpp"

#include <fmt/format.h>

#include "models/family.hpp"
#include "suite/cli/progress.hpp"
#include "suite/cli/run_command.hpp"
#include "suite/io/csv.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/output.hpp"
#include "suite/io/table.hpp"
#include "suite/io/words.hpp"
#include "suite/measure/estimate.hpp"
#include "suite/results/destination.hpp"
#include "suite/workers/machine.hpp"

namespace dnnsweep {
namespace {

struct PlannedCase {
  Case spec;
  Work work;
  bool fits = true;  // on every platform
  Seconds time{};    // of all its rounds, on the platforms where it fits
};

/// A sweep is often planned on another machine than the one that will run it.
std::vector<Platform> platforms_or_host(const Config& config) {
  try {
    return list_platforms(config);
  } catch (const InputError& error) {
    ProgressDisplay().say(fmt::format("note: planning for this host's CPU, as {}", error.what()));
    return {Platform{{"this host", {}}, place()}};
  }
}

/// Adds the platform's share to each case, and sums it up in a line.
std::string plan_on(const Platform& platform, const Method& method, std::vector<PlannedCase>& cases) {
  const auto room = platform.memory_bytes();
  std::size_t too_large = 0;
  Seconds total{};
  for (PlannedCase& planned : cases) {
    if (room && planned.work.least_memory_bytes > *room) {
      planned.fits = false;
      ++too_large;
      continue;
    }
    const Seconds time =
        estimate_round(planned.spec, planned.work, method, typical_rates(platform)) * method.rounds;
    planned.time += time;
    total += time;
  }
  const std::string memory =
      room ? fmt::format("{} will not fit in {} of memory", fmt::group_digits(too_large),
                         format_bytes(static_cast<double>(*room)))
           : "its memory is unknown";
  return fmt::format("  {}: {}; roughly {}\n", platform.name(), memory, format_duration(total));
}

std::string as_csv(const std::vector<PlannedCase>& cases) {
  Cells header{"case"};
  for (const Key key : all_keys) header.emplace_back(name_of(key));
  header.insert(header.end(),
                {"params", "step_flops", "step_bytes", "intensity", "memory_bytes", "fits", "estimated_s"});
  std::string text = csv_line(header);
  for (const auto& [spec, work, fits, time] : cases) {
    Cells fields{spec.id()};
    for (const Key key : all_keys) fields.push_back(to_text(spec.get(key)));
    fields.insert(fields.end(),
                  {csv_integer(work.params), csv_integer(work.step_flops), csv_integer(work.step_bytes),
                   csv_real(work.intensity()), csv_integer(work.least_memory_bytes), fits ? "yes" : "no",
                   time > Seconds{} ? fmt::format("{:.1f}", time.count()) : ""});
    text += csv_line(fields);
  }
  return text;
}

std::string as_table(const std::vector<PlannedCase>& cases) {
  std::vector<Cells> rows;
  rows.reserve(cases.size());
  for (const auto& [spec, work, fits, time] : cases) {
    rows.push_back({short_id(spec), format_count(work.params), format_count(work.step_flops),
                    format_number(work.intensity()), format_bytes(work.least_memory_bytes),
                    time > Seconds{} ? format_duration(time) : "", fits ? "" : "no"});
  }
  constexpr Align right = Align::right;
  return format_table({{"case"},
                       {"params", right},
                       {"FLOP/step", right},
                       {"FLOP/byte", right},
                       {"least memory", right},
                       {"rough time", right},
                       {"fits"}},
                      rows);
}

}  // namespace

void plan_sweep(const SweepRequest& request, const std::string& output) {
  // `run` with its -o is easily edited into `plan`, which must not cost the results.
  check_destination(output, input_files(request), MayReplace::plan);
  const Config config = resolve(request);
  std::vector<PlannedCase> cases;
  cases.reserve(config.cases.size());
  for (const Case& spec : config.cases) cases.push_back({spec, count_work(build_graph(spec))});
  std::string summary = fmt::format("{}: {}\n", one_line(config.name), counted(cases.size(), "case"));
  for (const Platform& platform : platforms_or_host(config))
    summary += plan_on(platform, config.method, cases);

  if (output.empty()) return write_output("-", as_table(cases) + '\n' + summary);
  write_output(output, as_csv(cases));
  std::fputs(summary.c_str(), is_standard_output(output) ? stderr : stdout);
}

}  // namespace dnnsweep
