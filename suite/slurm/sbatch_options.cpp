#include "suite/slurm/sbatch_options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "suite/io/input_error.hpp"
#include "suite/io/words.hpp"
#include "suite/workers/mpiexec.hpp"

namespace dnnsweep {
namespace {

using Names = std::initializer_list<const char*>;

void add_setting(Words& options, const std::string& flag, const std::string& value) {
  if (!value.empty()) options.push_back(fmt::format("{}={}", flag, value));
}

/// Appends the options that both jobs share, and then those that the user passed.
Words with_common_options(const SlurmRequest& slurm, Words options, const Words& passed) {
  add_setting(options, "--partition", slurm.partition);
  add_setting(options, "--account", slurm.account);
  for (const std::string& option : passed) {
    if (!option.starts_with("--") || option.size() == 2) {
      throw InputError(fmt::format("write sbatch's option {} as --NAME or --NAME=VALUE", in_quotes(option)));
    }
    options.push_back(option);
  }
  return options;
}

/// Whether the user gave an option that begins with one of the prefixes, or set one of sbatch's variables.
bool is_given(const Words& options, Names prefixes, Names variables = {}) {
  const auto begins_an_option = [&](const char* prefix) {
    return std::ranges::any_of(options,
                               [&](const std::string& option) { return option.starts_with(prefix); });
  };
  return std::ranges::any_of(prefixes, begins_an_option) ||
         std::ranges::any_of(variables, [](const char* name) { return std::getenv(name) != nullptr; });
}

/// Its launcher calls itself "Open MPI" from 5.0, and "OpenRTE" before.
bool is_open_mpi(const std::string& mpiexec) {
  const std::string command = shell_command({mpiexec, "--version"}) + " 2>&1 | grep -qE 'Open MPI|OpenRTE'";
  return !mpiexec.empty() && std::system(command.c_str()) == 0;  // NOLINT(bugprone-command-processor): quoted
}

}  // namespace

// The ranks place themselves on cores and cards, so each must see all that the job has on its node. A step
// with a count of CPUs, which it inherits from these variables, gets only that many.
std::string job_launcher(const SlurmRequest& slurm) {
  if (slurm.nodes == 1) return {};
  const std::string whole_nodes =
      "env -u SLURM_CPUS_PER_TASK -u SRUN_CPUS_PER_TASK -u SLURM_TRES_PER_TASK -u SLURM_CPUS_PER_GPU ";

  // From 5.0, srun can start Open MPI only through PMIx, which a site's Slurm may lack.
  if (const std::string mpiexec = find_mpiexec(); is_open_mpi(mpiexec)) {
    return whole_nodes + "SLURM_OVERLAP=1 " + shell_command({mpiexec}) +
           " -n {ranks} --map-by node:oversubscribe --bind-to none";
  }
  // Rank 0 must be on the job's first node, where dnnsweep runs, but Slurm may give a step with fewer ranks
  // than nodes any of them.
  return whole_nodes +
         "srun --ntasks={ranks} --nodes=$(({ranks} < SLURM_JOB_NUM_NODES ? {ranks} : SLURM_JOB_NUM_NODES)) "
         "--nodelist=\"$(scontrol show hostnames | head -n {ranks} | paste -s -d ,)\" "
         "--mpi=pmi2 --distribution=cyclic --overlap --whole --cpu-bind=none --kill-on-bad-exit";
}

Words measuring_options(const SlurmRequest& slurm, const Config& config) {
  const Words& passed = slurm.measure_options;
  Words options;
  if (!slurm.shared) options.emplace_back("--exclusive");

  // --exclusive gives all of a node's CPUs but only the default memory, and --exclusive=user gives neither.
  // sbatch refuses two memory options at once.
  const bool exclusive_node = (!slurm.shared || std::ranges::count(passed, "--exclusive") != 0) &&
                              !is_given(passed, {"--exclusive=user", "--exclusive=mcs"});
  if (exclusive_node && !is_given(passed, {"--mem=", "--mem-per-"},
                                  {"SBATCH_MEM_PER_NODE", "SBATCH_MEM_PER_CPU", "SBATCH_MEM_PER_GPU"})) {
    options.emplace_back("--mem=0");
  }

  // Without this a task gets one CPU. sbatch refuses it together with --cpus-per-gpu.
  std::int64_t ranks = 1;
  for (const Case& spec : config.cases) ranks = std::max(ranks, spec.settings().rank_count());
  const std::int64_t on_a_node = (ranks + slurm.nodes - 1) / slurm.nodes;
  const std::int64_t threads = config.threads.empty() ? 0 : std::ranges::max(config.threads);
  const std::int64_t cpus =
      threads > 0 ? threads * on_a_node : std::max(std::ssize(config.cores), on_a_node > 1 ? on_a_node : 0);
  if (cpus > 0 && !is_given(passed, {"--cpus-per-"}, {"SBATCH_CPUS_PER_GPU"})) {
    options.push_back(fmt::format("--cpus-per-task={}", cpus));
  }
  if (slurm.nodes > 1) {
    options.insert(options.end(),
                   {fmt::format("--nodes={}", slurm.nodes), fmt::format("--ntasks={}", slurm.nodes)});
  }
  add_setting(options, slurm.nodes > 1 ? "--gpus-per-node" : "--gpus", slurm.gpus);
  add_setting(options, "--time", slurm.time);
  return with_common_options(slurm, options, passed);
}

Words merging_options(const SlurmRequest& slurm) {
  Words options;
  for (const std::string& option : slurm.measure_options) {
    if (option.starts_with("--clusters=") || option.starts_with("--cluster=")) options.push_back(option);
  }
  return with_common_options(slurm, options, slurm.merge_options);
}

}  // namespace dnnsweep
