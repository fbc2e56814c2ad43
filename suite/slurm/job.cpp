#include "suite/slurm/job.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "suite/io/input_error.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

bool is_plain(std::string_view word) {
  return !word.empty() && std::ranges::all_of(word, [](unsigned char c) {
    return std::isalnum(c) ||
           std::string_view("_-+=.,:/@%").find(static_cast<char>(c)) != std::string_view::npos;
  });
}

std::string replace_each(std::string_view text, char special, std::string_view replacement) {
  return fmt::to_string(fmt::join(split(text, special), replacement));
}

std::string shell_word(const std::string& word) {
  if (is_plain(word)) return word;
  // sbatch refuses a script in which a line ends with a carriage return.
  return fmt::format("'{}'", replace_each(replace_each(word, '\'', R"('\'')"), '\r', "\r''"));
}

/// sbatch splits these lines by rules of its own, in which a backslash escapes even between quotes.
std::string directive(const std::string& option) {
  if (option.find_first_of("\r\n") != std::string::npos) {
    throw InputError(fmt::format("sbatch cannot take the line break in {}", in_quotes(option)));
  }
  if (is_plain(option)) return fmt::format("#SBATCH {}\n", option);
  return fmt::format("#SBATCH \"{}\"\n", replace_each(replace_each(option, '\\', R"(\\)"), '"', R"(\")"));
}

/// Slurm reads a log's whole path as a pattern, in which a backslash cannot be escaped.
std::string log_option(const ClusterSweep& sweep, std::string_view pattern) {
  const std::string folder = sweep.job_folder;
  if (folder.find('\\') != std::string::npos) {
    throw InputError(one_line(folder) + ": Slurm cannot write logs to a path with a backslash");
  }
  return fmt::format("--output={}/{}", replace_each(folder, '%', "%%"), pattern);
}

Job make_job(const ClusterSweep& sweep, const std::string& name, const Words& own_options,
             const Words& user_options, const std::string& commands) {
  Job job{.name = name,
          .options = {"--nodes=1", "--ntasks=1", "--open-mode=append", "--requeue"},
          .script = fmt::format("#!/bin/sh\n# {}\n", sweep.contents)};
  for (const Words* more : {&own_options, &user_options}) {
    job.options.insert(job.options.end(), more->begin(), more->end());
  }
  for (const std::string& option : job.options) job.script += directive(option);
  job.script += fmt::format("set -eu\nfolder={}\ncd {}\n{}\n", shell_word(sweep.job_folder),
                            shell_word(sweep.working_folder), commands);
  return job;
}

}  // namespace

// The count of shards is written out, as SLURM_ARRAY_TASK_COUNT changes when only some tasks are rerun.
Job measuring_job(const ClusterSweep& sweep, const Words& options) {
  const Words own = {"--job-name=dnnsweep-" + sweep.name, fmt::format("--array=0-{}", sweep.shards - 1),
                     log_option(sweep, "%a.log")};
  return make_job(
      sweep, "measure", own, options,
      fmt::format("exec {} run {} \\\n"
                  "  --shard \"$SLURM_ARRAY_TASK_ID/{}\" -o \"$folder/$SLURM_ARRAY_TASK_ID.csv\" --resume",
                  shell_word(sweep.program), shell_command(sweep.run_arguments), sweep.shards));
}

Job merging_job(const ClusterSweep& sweep, const Words& options) {
  const Words own = {"--job-name=dnnsweep-merge-" + sweep.name, log_option(sweep, "merge.log"), "--time=10"};
  return make_job(sweep, "merge", own, options,
                  fmt::format("exec {} merge \"$folder\"/*.csv -o {} {}", shell_word(sweep.program),
                              shell_word(sweep.output), shell_command(sweep.merge_arguments)));
}

std::string shell_command(const Words& words) {
  Words safe(words.size());
  std::ranges::transform(words, safe.begin(), shell_word);
  return fmt::to_string(fmt::join(safe, " "));
}

}  // namespace dnnsweep
