#include "suite/cli/submit_command.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "suite/cli/run_command.hpp"
#include "suite/cli/sbatch_options.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/output.hpp"
#include "suite/io/text_file.hpp"
#include "suite/io/words.hpp"
#include "suite/results/destination.hpp"
#include "suite/workers/worker.hpp"

namespace dnnsweep {
namespace {

namespace fs = std::filesystem;

void add_each(Words& words, const std::string& flag, const auto& values) {
  for (const auto& value : values) words.insert(words.end(), {flag, fmt::to_string(value)});
}

/// Refuses now what every task would refuse after its wait in the queue.
Config checked_config(const SubmitRequest& request) {
  std::error_code ignored;
  if (is_other(fs::status(request.sweep.config, ignored))) {
    throw InputError(one_line(request.sweep.config) + ": the jobs need a config that is a file or a preset");
  }
  if (!request.output.empty() && is_standard_output(request.output)) {
    throw InputError("the jobs cannot write to this terminal; name a file with -o");
  }
  if (request.resumes() && request.output.empty()) throw InputError("name the file to resume with -o");
  join_tags(request.tags);
  Config config = resolve(request.sweep);
  for (const std::string& backend : config.backends) find_backend(backend);
  if (!request.dry_run)
    check_destination(request.output, input_files(request.sweep, config), MayReplace::any_file);
  return config;
}

/// Shards depend on the set of cases and on their own count, and on nothing else.
std::string describe_contents(const Config& config, int shards) {
  Words ids(config.cases.size());
  std::ranges::transform(config.cases, ids.begin(), &Case::id);
  std::ranges::sort(ids);
  return fmt::format("{} (digest {}) in {}", counted(ids.size(), "case"), digest(shell_command(ids)),
                     counted(shards, "shard"));
}

/// A config file is copied, so that editing it does not change the tasks that still wait.
fs::path config_copy(const SubmitRequest& request, const ClusterSweep& sweep) {
  std::error_code ignored;
  const fs::path config = request.sweep.config;
  return is_regular_file(config, ignored) ? sweep.job_folder / (config.stem() += ".yaml") : fs::path();
}

ClusterSweep lay_out(const SubmitRequest& request, const Config& config, const fs::path& output) {
  ClusterSweep sweep;
  sweep.name = config.name;
  sweep.shards = static_cast<int>(std::min<std::size_t>(request.shards, config.cases.size()));
  sweep.contents = describe_contents(config, sweep.shards);
  sweep.program = fs::read_symlink("/proc/self/exe");
  sweep.working_folder = fs::current_path();
  sweep.output = fs::absolute(output);
  sweep.job_folder = fs::path(sweep.output) += ".job";

  const fs::path copy = config_copy(request, sweep);
  Words cases = {copy.empty() ? request.sweep.config : copy.string()};
  add_each(cases, "--set", request.sweep.overrides);

  const PlatformRequest& platforms = request.sweep.platforms;
  Words& run = sweep.run_arguments = cases;
  add_each(run, "--backend", platforms.backends);
  add_each(run, "--threads", platforms.threads);
  add_each(run, "--tag", request.tags);
  if (!platforms.device.empty()) run.insert(run.end(), {"--device", platforms.device});
  if (request.retry_failed) run.emplace_back("--retry-failed");

  sweep.merge_arguments = {"--config"};
  sweep.merge_arguments.insert(sweep.merge_arguments.end(), cases.begin(), cases.end());
  return sweep;
}

fs::path script_path(const ClusterSweep& sweep, const Job& job) {
  return sweep.job_folder / (job.name + ".sh");
}

void claim_folder(const ClusterSweep& sweep) {
  std::error_code error;
  if (!create_directory(sweep.job_folder, error)) {
    throw InputError(error ? fmt::format("{}: cannot write: {}", sweep.job_folder.string(), error.message())
                           : sweep.job_folder.string() + " exists; name another file, or add --resume");
  }
  if (exists(sweep.output) && (is_directory(sweep.output) || !fs::is_empty(sweep.output))) {
    remove(sweep.job_folder);
    throw InputError(sweep.output.string() + " exists; name another file");
  }
}

void check_same_shards(const ClusterSweep& sweep, const Job& measuring) {
  const fs::path path = script_path(sweep, measuring);
  const std::string script = read_bytes(path);
  const auto lines = split(script, '\n');
  const std::string_view earlier = lines.size() > 1 ? lines[1] : "";
  if (earlier == "# " + sweep.contents) return;
  throw InputError(fmt::format("{} cannot be resumed: it is for {}, and this sweep has {}", path.string(),
                               in_quotes(earlier.substr(earlier.find(' ') + 1)), in_quotes(sweep.contents)));
}

struct QueuedJob {
  std::string id;
  std::string cluster;  // empty for the local one
};

/// The options are repeated here, as SBATCH_* variables override those in a script.
QueuedJob enqueue(const ClusterSweep& sweep, const Job& job, Words options = {}) {
  options.insert(options.begin(), job.options.begin(), job.options.end());
  options.push_back(script_path(sweep, job));
  const std::string command =
      "command -v sbatch >/dev/null || exit 127; sbatch --parsable " + shell_command(options);
  std::FILE* pipe = popen(command.c_str(), "r");  // NOLINT(bugprone-command-processor): every word is quoted
  if (!pipe) throw std::runtime_error("cannot start sbatch");
  QueuedJob queued;
  for (std::array<char, 256> line{}; std::fgets(line.data(), line.size(), pipe);) {
    const auto parts = split(trimmed(line.data()), ';');  // ID[;CLUSTER], among a site's own messages
    if (parts.empty() || !parse_integer(parts[0])) continue;
    queued = {std::string(parts[0]), parts.size() > 1 ? std::string(parts[1]) : ""};
  }
  const int status = pclose(pipe);
  if (WIFEXITED(status) && WEXITSTATUS(status) == 127) {
    throw InputError("there is no sbatch on PATH; submit from a Slurm login node, or use `run --shard`");
  }
  if (status != 0 || queued.id.empty())
    throw std::runtime_error(fmt::format("sbatch refused the {} job", job.name));
  return queued;
}

struct Submission {
  Submission(const SubmitRequest& request, const Config& config, const fs::path& output)
      : sweep(lay_out(request, config, output)),
        measuring(measuring_job(sweep, measuring_options(request.slurm, config))),
        merging(merging_job(sweep, merging_options(request.slurm))) {}

  ClusterSweep sweep;
  Job measuring;
  Job merging;
};

/// Where nothing could be queued nothing is left, so the same command may be given
/// again.
QueuedJob start_measuring(const SubmitRequest& request, const Submission& submission) {
  const auto& [sweep, measuring, merging] = submission;
  const bool resumed = request.resumes() && exists(sweep.job_folder);
  resumed ? check_same_shards(sweep, measuring) : claim_folder(sweep);
  try {
    if (const fs::path copy = config_copy(request, sweep); !copy.empty()) {
      write_output(copy, read_bytes(request.sweep.config));
    }
    for (const Job* job : {&measuring, &merging}) write_output(script_path(sweep, *job), job->script);
    return enqueue(sweep, measuring);
  } catch (const std::exception&) {
    std::error_code ignored;
    if (!resumed) remove_all(sweep.job_folder, ignored);
    if (request.output.empty()) remove(sweep.output, ignored);
    throw;
  }
}

/// A task with a failure row exits with 1, and its rows are wanted all the same.
QueuedJob start_merging(const Submission& submission, const QueuedJob& array) {
  // A job id means something only on its own cluster, which sbatch may have chosen from several.
  Words options{"--dependency=afterany:" + array.id};
  if (!array.cluster.empty()) options.push_back("--clusters=" + array.cluster);
  try {
    return enqueue(submission.sweep, submission.merging, options);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        fmt::format("{}; once job {} has ended, run: {}", error.what(), array.id,
                    shell_command({"sh", script_path(submission.sweep, submission.merging)})));
  }
}

void announce(const QueuedJob& job, const std::string& purpose) {
  fmt::print("{}\n", job.id);
  std::fflush(stdout);
  fmt::print(stderr, "Job {}{} {}\n", job.id, job.cluster.empty() ? "" : " on " + job.cluster, purpose);
}

}  // namespace

void submit_sweep(const SubmitRequest& request) {
  const Config config = checked_config(request);
  Submission submission(request, config, request.output.empty() ? "results/NAME.csv" : request.output);
  if (request.dry_run) return fmt::print("{}\n{}", submission.measuring.script, submission.merging.script);
  if (request.output.empty()) submission = {request, config, new_results_path(config.name)};

  const ClusterSweep& sweep = submission.sweep;
  const QueuedJob array = start_measuring(request, submission);
  announce(array, fmt::format("measures {} in {}, with logs in {}", counted(config.cases.size(), "case"),
                              counted(sweep.shards, "shard"), sweep.job_folder.string()));
  announce(start_merging(submission, array), "then writes " + sweep.output.string());
}

}  // namespace dnnsweep
