// The `submit` command: runs a sweep on Slurm.
#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "suite/cli/commands.hpp"
#include "suite/cli/console.hpp"
#include "suite/cli/no_effect.hpp"
#include "suite/cli/options.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/output.hpp"
#include "suite/io/words.hpp"
#include "suite/results/destination.hpp"
#include "suite/results/prices.hpp"
#include "suite/slurm/submission.hpp"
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

/// Reports bad input now, rather than in every task after it has waited in the queue.
Config checked_config(const SubmitRequest& request, bool dry_run) {
  std::error_code ignored;
  if (is_other(fs::status(request.sweep.config, ignored))) {
    throw InputError(one_line(request.sweep.config) + ": the jobs need a config that is a file or a preset");
  }
  if (!request.output.empty() && is_standard_output(request.output)) {
    throw InputError("the jobs cannot write to this terminal; name a file with -o");
  }
  join_tags(request.tags);
  if (!request.price.empty()) parse_price(request.price);
  Config config = resolve(request.sweep);
  for (const std::string& backend : config.backends) find_backend(backend);
  if (request.slurm.nodes > 1 &&
      std::ranges::none_of(config.cases, &Settings::data_parallel, &Case::settings))
    warn_no_effect("--nodes", "no case has several ranks, so all nodes but one will be idle");
  if (!dry_run)
    check_destination(request.output, Output::results, {.inputs = input_files(request.sweep, config)});
  warn_of_extension(request.output, "CSV");
  return config;
}

void announce(const QueuedJob& job, const std::string& purpose) {
  fmt::print("{}\n", job.id);
  std::fflush(stdout);
  inform(fmt::format("Job {}{} {}", job.id, job.cluster.empty() ? "" : " on " + job.cluster, purpose));
}

void submit_sweep(const SubmitRequest& request, bool dry_run) {
  const Config config = checked_config(request, dry_run);
  Submission submission(request, config, request.output.empty() ? "results/NAME.csv" : request.output);
  if (dry_run) return fmt::print("{}\n{}", submission.measuring.script, submission.merging.script);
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
      ->check(CLI::Range(1, 65'536));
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
  add_value(command, "--shards", "N", request->shards, "The number of tasks (default: 8)")
      ->check(CLI::Range(1, 1'000'000));
  add_set_option(command, request->sweep);
  add_platform_options(command, request->sweep.platforms);
  add_run_options(command, *request);
  const CLI::Option* dry_run =
      command.add_flag("--dry-run", "Print the two job scripts, and do nothing else");
  add_slurm_options(command, request->slurm);
  command.callback([=] { submit_sweep(*request, dry_run->as<bool>()); });
}

}  // namespace dnnsweep
