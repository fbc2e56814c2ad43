#include "suite/slurm/submission.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "suite/io/input_error.hpp"
#include "suite/io/output.hpp"
#include "suite/io/text_file.hpp"
#include "suite/io/words.hpp"
#include "suite/results/destination.hpp"
#include "suite/sweep/shape_files.hpp"

namespace dnnsweep {
namespace {

namespace fs = std::filesystem;

void add_each(Words& words, const std::string& flag, const auto& values) {
  for (const auto& value : values) words.insert(words.end(), {flag, fmt::to_string(value)});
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

/// The files that the config names with `from` and `file` are saved too, where its copy finds them.
void save_config(const SubmitRequest& request, const Config& config, const fs::path& copy) {
  write_output(copy, read_bytes(request.sweep.config));
  for (const auto& [written, path] : config.shape_files) {
    if (!written.empty()) save_shape_file(copy, written, path);
  }
}

ClusterSweep describe_sweep(const SubmitRequest& request, const Config& config, const fs::path& output) {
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
  if (!request.price.empty()) run.insert(run.end(), {"--price", request.price});
  if (!platforms.device.empty()) run.insert(run.end(), {"--device", platforms.device});
  if (platforms.each_device) run.emplace_back("--each-device");
  const std::string launcher = platforms.launcher.empty() ? job_launcher(request.slurm) : platforms.launcher;
  const int hosts = platforms.hosts > 0 ? platforms.hosts : request.slurm.nodes;
  if (!launcher.empty()) run.insert(run.end(), {"--launcher", launcher, "--hosts", fmt::to_string(hosts)});
  if (request.retry_failed) run.emplace_back("--retry-failed");

  sweep.merge_arguments = {"--config"};
  sweep.merge_arguments.insert(sweep.merge_arguments.end(), cases.begin(), cases.end());
  if (request.overwrite) sweep.merge_arguments.emplace_back("--overwrite");
  return sweep;
}

fs::path script_path(const ClusterSweep& sweep, const Job& job) {
  return sweep.job_folder / (job.name + ".sh");
}

void create_job_folder(const ClusterSweep& sweep, bool overwrite) {
  std::error_code error;
  if (!exists(sweep.job_folder, error))
    check_destination(sweep.output, Output::measurements, {.overwrite = overwrite});
  if (create_directory(sweep.job_folder, error)) return;
  throw InputError(error ? fmt::format("{}: cannot write: {}", sweep.job_folder.string(), error.message())
                         : sweep.job_folder.string() +
                               " exists; name another file, or add --resume or --overwrite");
}

/// The tasks would resume an earlier job's shards.
void remove_shards(const ClusterSweep& sweep) {
  for (const fs::path& file : fs::directory_iterator(sweep.job_folder)) {
    if (file.extension() == ".csv" && parse_integer(file.stem().string())) remove(file);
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

}  // namespace

Submission::Submission(const SubmitRequest& request, const Config& config, const fs::path& output)
    : sweep(describe_sweep(request, config, output)),
      measuring(measuring_job(sweep, measuring_options(request.slurm, config))),
      merging(merging_job(sweep, merging_options(request.slurm))) {}

QueuedJob start_measuring(const SubmitRequest& request, const Config& config, const Submission& submission) {
  const auto& [sweep, measuring, merging] = submission;
  const bool reused = (request.resumes() || request.overwrite) && is_directory(sweep.job_folder);
  if (!reused) {
    create_job_folder(sweep, request.overwrite);
  } else if (request.overwrite) {
    remove_shards(sweep);
  } else {
    check_same_shards(sweep, measuring);
  }
  try {
    if (const fs::path copy = config_copy(request, sweep); !copy.empty()) save_config(request, config, copy);
    for (const Job* job : {&measuring, &merging}) write_output(script_path(sweep, *job), job->script);
    return enqueue(sweep, measuring);
  } catch (const std::exception&) {
    std::error_code ignored;
    if (!reused) remove_all(sweep.job_folder, ignored);
    if (request.output.empty()) remove(sweep.output, ignored);
    throw;
  }
}

/// The dependency is `afterany`, because a task with a failure row exits with 1 but its rows are needed.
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

}  // namespace dnnsweep
