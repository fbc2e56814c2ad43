#include "suite/cli/submit_command.hpp"

#include "suite/cli/commands.hpp"
#include "suite/cli/options.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep submit paradnn-fc -o fc.csv --shards 16 --partition cpu --time 12:00:00
  dnnsweep submit paradnn-cnn -o cnn.csv --backend cudnn --gpus 1 --sbatch --constraint=h100
  dnnsweep submit paradnn-fc -o fc.csv --shards 16 --resume      after tasks ran out of time

It prints the ids of the two jobs. Their scripts, logs and shards are in FILE.job/.)";

void add_slurm_options(CLI::App& command, SlurmRequest& slurm) {
  command.option_defaults()->group("Slurm");
  add_value(command, "-p,--partition", "NAME", slurm.partition, "The partition of both jobs");
  add_value(command, "--account", "NAME", slurm.account, "The account of both jobs");
  add_value(command, "--gpus", "[TYPE:]N", slurm.gpus, "The GPUs of each task");
  add_value(command, "--time", "LIMIT", slurm.time, "The time limit of each task, as sbatch takes it");
  command.add_flag("--shared", slurm.shared, "Let other jobs use a task's node, which disturbs the timings");
  add_value(command, "--sbatch", "--NAME=VALUE", slurm.measure_options,
            "Any other option for the tasks; may be repeated");
  add_value(command, "--sbatch-merge", "--NAME=VALUE", slurm.merge_options, "The same for the merge job");
}

}  // namespace

void add_submit(CLI::App& app, Exit& /*exit*/) {
  const auto request = std::make_shared<SubmitRequest>();
  CLI::App& command = *app.add_subcommand("submit", "Run a sweep on Slurm, as a job array and a merge job");
  add_value(command, "config", "FILE|PRESET", request->sweep.config, "The sweep")->required();
  add_value(command, "-o,--output", "FILE", request->output, "The results (default: a new file in results/)");
  add_value(command, "--shards", "N", request->shards, "The number of tasks (default: 8)")
      ->check(CLI::Range(1, 1'000'000).description(""));
  add_value(command, "--set", "KEY=VALUE", request->sweep.overrides,
            "Overrides a key of the config; may be repeated");
  add_platform_options(command, request->sweep.platforms);
  add_value(command, "--tag", "KEY=VALUE", request->tags, "A label for every row; may be repeated");
  command.add_flag("--resume", request->resume, "Submit again, to measure only what the shards lack");
  command.add_flag("--retry-failed", request->retry_failed, "Resume, and measure the failures again");
  command.add_flag("--dry-run", request->dry_run, "Print the two job scripts, and do nothing else");
  add_slurm_options(command, request->slurm);
  command.footer(examples);
  command.callback([request] { submit_sweep(*request); });
}

}  // namespace dnnsweep
