// The `submit` command: runs a sweep on Slurm.
#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "suite/cli/commands.hpp"
#include "suite/cli/console.hpp"
#include "suite/cli/no_effect.hpp"
#include "suite/cli/options.hpp"
#include "suite/cli/sbatch_options.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/output.hpp"
#include "suite/io/text_file.hpp"
#include "suite/io/words.hpp"
#include "suite/results/destination.hpp"
#include "suite/results/prices.hpp"
#include "suite/sweep/shape_files.hpp"
#include "suite/workers/worker.hpp"

namespace dnnsweep {
namespace {

namespace fs = std::filesystem;

constexpr const char* examples = R"(Examples:
  dnnsweep submit paradnn-fc -o fc.csv --shards 16 --partition cpu --time 12:00:00
  dnnsweep submit paradnn-cnn -o cnn.csv --backend cudnn --gpus 1 --sbatch --constraint=h100
  dnnsweep submit scaling -o scaling.csv --backend cudnn --nodes 2 --gpus 4 --shards 1
  dnnsweep submit paradnn-fc -o fc.csv --shards 16 --resume      after tasks ran out of time

It prints the ids of the two jobs. Their scripts, logs and shards are in FILE.job/.)";

struct SubmitRequest {
  SweepRequest sweep;
  std::string output;  // empty: a new file under results/
  Words tags;
  std::string price;
  int shards = 8;  // at most; there is never an empty one
  bool resume = false;
  bool retry_failed = false;
  bool overwrite = false;
  bool dry_run = false;
  SlurmRequest slurm;

  bool resumes() const { return resume || retry_failed; }
};

void add_each(Words& words, const std::string& flag, const auto& values) {
  for (const auto& value : values) words.insert(words.end(), {flag, fmt::to_string(value)});
}

/// Reports bad input now, rather than in every task after it has waited in the queue.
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
  if (!request.price.empty()) parse_price(request.price);
  Config config = resolve(request.sweep);
  for (const std::string& backend : config.backends) find_backend(backend);
  if (request.slurm.nodes > 1 &&
      std::ranges::none_of(config.cases, &Settings::data_parallel, &Case::settings))
    warn_no_effect("--nodes", "no case has several ranks, so all nodes but one will be idle");
  if (!request.dry_run)
    check_destination(request.output, Output::results, {.inputs = input_files(request.sweep, config)});
  warn_of_extension(request.output, "CSV");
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

/// The files that the config names with `from` and `file` are saved too, where its copy finds them.
void save_config(const SubmitRequest& request, const Config& config, const fs::path& copy) {
  write_output(copy, read_bytes(request.sweep.config));
  for (const auto& [written, path] : config.shape_files) {
    if (!written.empty()) write_output(saved_shape_path(copy, written), read_bytes(path));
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
      : sweep(describe_sweep(request, config, output)),
        measuring(measuring_job(sweep, measuring_options(request.slurm, config))),
        merging(merging_job(sweep, merging_options(request.slurm))) {}

  ClusterSweep sweep;
  Job measuring;
  Job merging;
};

/// If the job cannot be queued, its files are removed so that the same command can be run again.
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

void announce(const QueuedJob& job, const std::string& purpose) {
  fmt::print("{}\n", job.id);
  std::fflush(stdout);
  inform(fmt::format("Job {}{} {}", job.id, job.cluster.empty() ? "" : " on " + job.cluster, purpose));
}

void submit_sweep(const SubmitRequest& request) {
  const Config config = checked_config(request);
  Submission submission(request, config, request.output.empty() ? "results/NAME.csv" : request.output);
  if (request.dry_run) return fmt::print("{}\n{}", submission.measuring.script, submission.merging.script);
  if (request.output.empty()) submission = {request, config, new_results_path(config.name)};

  const ClusterSweep& sweep = submission.sweep;
  const QueuedJob array = start_measuring(request, config, submission);
  announce(array, fmt::format("measures {} in {}, with logs in {}", counted(config.cases.size(), "case"),
                              counted(sweep.shards, "shard"), sweep.job_folder.string()));
  announce(start_merging(submission, array), "then writes " + sweep.output.string());
}

void add_slurm_options(CLI::App& command, SlurmRequest& slurm) {
  command.option_defaults()->group("Slurm");
  add_value(command, "-p,--partition", "NAME", slurm.partition, "The partition of both jobs");
  add_value(command, "--account", "NAME", slurm.account, "The account of both jobs");
  add_value(command, "--gpus", "[TYPE:]N", slurm.gpus, "The GPUs of each task, on each of its nodes");
  add_value(command, "--nodes", "N", slurm.nodes,
            "The nodes of each task, over which srun spreads a case's ranks")
      ->check(integer_between(1, 65'536));
  add_value(command, "--time", "LIMIT", slurm.time, "The time limit of each task, as sbatch takes it");
  command.add_flag("--shared", slurm.shared, "Let other jobs use a task's node, which disturbs the timings");
  add_value(command, "--sbatch", "--NAME=VALUE", slurm.measure_options,
            "Any other sbatch option for the tasks; may be repeated");
  add_value(command, "--sbatch-merge", "--NAME=VALUE", slurm.merge_options, "The same for the merge job");
}

}  // namespace

void add_submit(CLI::App& app, Exit& /*exit*/) {
  const auto request = std::make_shared<SubmitRequest>();
  CLI::App& command =
      add_command(app, "submit", "Run a sweep on Slurm, as a job array and a merge job", examples);
  add_value(command, "config", "CONFIG", request->sweep.config, "A YAML file or a preset")->required();
  add_value(command, "-o,--output", "FILE", request->output, "The results (default: a new file in results/)");
  add_value(command, "--shards", "N", request->shards, "The number of tasks (default: 8)")
      ->check(integer_between(1, 1'000'000));
  add_set_option(command, request->sweep);
  add_platform_options(command, request->sweep.platforms);
  add_each_device(command, request->sweep.platforms);
  add_value(command, "--tag", "KEY=VALUE", request->tags, "A label for every row; may be repeated");
  add_price(command, request->price);
  command.add_flag("--resume", request->resume, "Submit again, to measure only the rows that are missing");
  command.add_flag("--retry-failed", request->retry_failed, "Resume, and measure the failures again");
  add_overwrite(command, request->overwrite)->excludes("--resume")->excludes("--retry-failed");
  command.add_flag("--dry-run", request->dry_run, "Print the two job scripts, and do nothing else");
  add_slurm_options(command, request->slurm);
  command.callback([request] { submit_sweep(*request); });
}

}  // namespace dnnsweep
