#include "suite/cli/run_command.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "suite/cli/progress.hpp"
#include "suite/cli/results_table.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/output.hpp"
#include "suite/io/words.hpp"
#include "suite/measure/record.hpp"
#include "suite/measure/resume.hpp"
#include "suite/measure/selection.hpp"
#include "suite/results/destination.hpp"
#include "suite/results/same_work.hpp"
#include "suite/workers/cgroup.hpp"

namespace dnnsweep {
namespace {

namespace fs = std::filesystem;

constexpr double unsteady_spread = 0.2;

std::optional<Seconds> parse_budget(const std::string& text) {
  if (text.empty()) return std::nullopt;
  const auto budget = parse_duration(text);
  if (budget > Seconds{}) return budget;
  throw InputError(
      fmt::format("--budget takes a duration above 0, such as 90s, 45m or 2h, not {}", in_quotes(text)));
}

OpenMode open_mode(const RunRequest& request) {
  if (!request.resume && !request.retry_failed)
    return request.overwrite ? OpenMode::overwrite : OpenMode::create;
  if (request.overwrite)
    throw InputError("--overwrite would discard the rows to resume; give one or the other");
  if (request.output.empty()) throw InputError("name the file to resume with -o");
  return OpenMode::resume;
}

std::string interrupt_advice;

/// Rows are written whole and workers die with the program, so there is nothing to do but give advice.
extern "C" void on_interrupt(int signal) {
  [[maybe_unused]] const auto written =
      write(STDERR_FILENO, interrupt_advice.data(), interrupt_advice.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void advise_on_interrupt(const std::string& destination) {
  interrupt_advice = fmt::format(
      "\ndnnsweep: interrupted. The finished rows are saved; to go on, run again with -o {} --resume\n",
      destination);
  for (const int signal : {SIGINT, SIGTERM}) {
    if (std::signal(signal, on_interrupt) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

void announce(ProgressDisplay& display, const Config& config, std::span<const Platform> platforms,
              const std::string& destination) {
  display.say(fmt::format("{}: {}, writing to {}", one_line(config.name),
                          counted(config.cases.size(), "case"), destination));
  for (const Platform& platform : platforms) {
    const Description& said = platform.description;
    display.say(one_line(platform.fault
                             ? fmt::format("  {}: {}", platform.program.label, platform.obstacle())
                             : fmt::format("  {}: {}, {}", platform.name(), said.device, said.library)));
    for (const std::string& warning : platform.warnings) display.say("warning: " + one_line(warning));
    if (const auto quota = cgroup_cpu_quota(); quota && platform.threads() > *quota) {
      display.say(
          fmt::format("warning: a cgroup allows only {:g} CPUs, so these threads will be throttled", *quota));
    }
  }
}

/// Gives the rows that need not be measured. A failure that is retried stays until its new row is written.
Finished prepare_to_resume(ResultsFile& file, const Config& config, std::span<const Platform> platforms,
                           const std::optional<Retries>& retries, ProgressDisplay& display) {
  for (const std::string& warning : check_resumable(file, platforms, config.method)) {
    display.say("warning: " + warning);
  }
  if (file.mended()) display.say("note: the file's last line was torn, and its case is measured again");
  const auto is_retried = [&](const Row& row) { return retries && retries->contains(row); };
  Finished finished(file.rows(), is_retried);
  if (retries) file.drop([&](const Row& row) { return retries->is_replaced(row, finished); });
  const std::size_t retried = std::ranges::count_if(file.rows(), is_retried);
  if (retries) display.say("Retrying " + counted(retried, "failure"));
  if (file.rows().size() > retried)
    display.say("Resuming after " + counted(file.rows().size() - retried, "row"));
  return finished;
}

std::size_t count_missing(const ResultsFile& file, const Config& config,
                          std::span<const Platform> platforms) {
  const Finished finished(file.rows());
  return std::ranges::count_if(config.cases, [&](const Case& spec) {
    return std::ranges::any_of(platforms,
                               [&](const Platform& each) { return !finished.contains(spec, each); });
  });
}

/// What the user may want to do next.
void advise(ProgressDisplay& display, std::span<const Row> rows, std::size_t missing_cases) {
  const auto unsteady =
      std::ranges::count_if(rows, [](const Row& row) { return row.spread > unsteady_spread; });
  if (unsteady > 0) {
    display.say(
        fmt::format("note: the rounds of {} differ by over {:.0f}%; a quieter machine or more rounds "
                    "(--set rounds=N) would give steadier figures",
                    counted(unsteady, "row"), unsteady_spread * 100));
  }
  if (std::ranges::any_of(rows, is_failure, &Row::status)) {
    display.say("note: --retry-failed measures the failures again");
  }
  if (missing_cases > 0) {
    display.say(fmt::format("note: {} did not fit the budget; --resume goes on with them",
                            counted(missing_cases, "case")));
  }
}

/// Narrows the config's cases to the shard, and puts them in the order that a budget needs.
void select_cases(const std::string& shard_text, Config& config, MeasureOptions& options) {
  if (!shard_text.empty()) {
    const Shard shard = Shard::parse(shard_text);
    options.labels.shard = shard.text();
    options.labels.sweep_cases = std::ssize(config.cases);
    config.cases = take_shard(config.cases, shard);
  }
  if (options.budget) config.cases = spread_over_grid(config.cases);
}

}  // namespace

std::vector<std::string> input_files(const SweepRequest& request, const Config& config) {
  std::vector<std::string> files{request.config.empty() ? "default" : request.config};
  for (const auto* backends : {&request.platforms.backends, &config.backends}) {
    for (const std::string& backend : *backends) {
      const std::size_t equals = backend.find('=');
      if (equals != std::string::npos) files.push_back(backend.substr(equals + 1));
    }
  }
  return files;
}

std::string join_tags(const std::vector<std::string>& tags) {
  std::set<std::string> keys;
  for (const std::string& tag : tags) {
    const auto equals = tag.find('=');
    if (equals == 0 || equals == std::string::npos || tag.find(';') != std::string::npos ||
        tag != one_line(tag)) {
      throw InputError(
          fmt::format("--tag takes KEY=VALUE on one line and without ';', not {}", in_quotes(tag)));
    }
    if (!keys.insert(tag.substr(0, equals)).second) {
      throw InputError(fmt::format("--tag {} is given twice", tag.substr(0, equals)));
    }
  }
  return fmt::to_string(fmt::join(tags, ";"));
}

fs::path new_results_path(std::string sweep_name) {
  const fs::path folder = "results";
  std::error_code error;
  fs::create_directories(folder, error);
  std::ranges::replace_if(sweep_name, [](unsigned char c) { return !std::isalnum(c) && c != '_'; }, '-');
  const std::string stem = fmt::format("{:.80}-{}", sweep_name, utc_now("%Y%m%d-%H%M%S"));
  for (int attempt = 1; !error; ++attempt) {
    fs::path path = folder / (attempt == 1 ? stem + ".csv" : fmt::format("{}-{}.csv", stem, attempt));
    if (std::FILE* created = std::fopen(path.c_str(), "wx")) {
      std::fclose(created);
      return path;
    }
    if (errno != EEXIST) error.assign(errno, std::generic_category());
  }
  throw InputError(fmt::format("cannot make a file in results/: {}; name one with -o", error.message()));
}

bool run_sweep(const RunRequest& request) {
  const OpenMode mode = open_mode(request);
  SweepRequest whole_sweep = request.sweep;
  const std::string shard = std::exchange(whole_sweep.shard, "");
  Config config = resolve(whole_sweep);
  check_destination(request.output, input_files(request.sweep, config), MayReplace::any_file);
  MeasureOptions options{.method = config.method,
                         .labels = {.sweep = config.name, .tags = join_tags(request.tags)},
                         .budget = parse_budget(request.budget)};
  select_cases(shard, config, options);
  const std::vector<Platform> platforms = find_platforms(config);
  refuse_simulated(platforms);

  std::signal(SIGPIPE, SIG_IGN);  // the sweep outlives the reader of its log
  ProgressDisplay display;
  options.on_warning = [&](const std::string& warning) { display.say("warning: " + one_line(warning)); };
  const fs::path output = request.output.empty() ? new_results_path(config.name) : fs::path(request.output);
  ResultsFile file(output, mode, options.on_warning);
  const bool to_stdout = is_standard_output(output);
  const auto destination = [&] { return to_stdout ? "standard output" : file.path().string(); };
  if (!to_stdout) advise_on_interrupt(destination());
  announce(display, config, platforms, destination());

  std::optional<Retries> retries;
  if (request.retry_failed) retries.emplace(config.cases, platforms);
  const Finished finished = prepare_to_resume(file, config, platforms, retries, display);
  options.wanted = [&](const Case& spec, const Platform& platform) {
    return !finished.contains(spec, platform);
  };
  options.on_progress = [&](const Progress& progress) {
    file.reconcile();
    display.show(progress);
  };
  measure(config.cases, platforms, options, [&](const Row& row) {
    if (to_stdout) display.clear();
    const std::vector<std::string> mismatches = mismatches_with(row, file.rows());
    file.append(row, [&](const Row& old) { return retries && retries->replaces(row, old); });
    for (const std::string& mismatch : mismatches) options.on_warning(mismatch);
    if (!is_failure(row.status)) return;
    display.say(one_line(
        fmt::format("{}: {} on {}: {}", name_of(row.status), short_id(row.spec), row.backend, row.message)));
  });
  display.say("");

  std::fputs(format_results_table(file.rows()).c_str(), to_stdout ? stderr : stdout);
  std::fflush(stdout);
  file.reconcile();  // after the table, whose reader may be slow
  display.say("");
  advise(display, file.rows(), count_missing(file, config, platforms));
  display.say(fmt::format("{} in {}", count_statuses(file.rows()), destination()));
  return file.path() == output && std::ranges::count(file.rows(), Status::ok, &Row::status) > 0 &&
         std::ranges::none_of(file.rows(), is_failure, &Row::status);
}

}  // namespace dnnsweep
