#include "suite/measure/measure_like.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "models/user_graph.hpp"
#include "models/user_source.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/words.hpp"
#include "suite/measure/schedule.hpp"
#include "suite/sweep/graph_file.hpp"
#include "suite/sweep/shape_files.hpp"
#include "suite/workers/machine.hpp"

namespace dnnsweep {
namespace {

/// A case's id, a backend and a thread count.
using Job = std::tuple<std::string, std::string, std::optional<std::int64_t>>;

Job job_of(const Row& row) { return {row.spec.id(), row.backend, row.threads}; }

Method method_of(const Row& row, int rounds, Seconds least_sample_time) {
  Method method{.rounds = rounds};
  if (row.repeats) method.repeats = static_cast<int>(*row.repeats);
  if (row.warmup_ms) method.warmup = Seconds(*row.warmup_ms / 1000);
  if (row.sample_time_ms) method.sample_time = Seconds(*row.sample_time_ms / 1000);
  if (row.timeout_s) method.timeout = Seconds(*row.timeout_s);
  if (method.sample_time < least_sample_time) {
    method.repeats = std::max(1, static_cast<int>(method.repeats * method.sample_time / least_sample_time));
    method.sample_time = least_sample_time;
  }
  return method;
}

std::optional<std::string> program_given_for(const Row& row, const std::vector<std::string>& programs) {
  const auto given = std::ranges::find_if(
      programs, [&](const std::string& each) { return each.starts_with(row.backend + "="); });
  return given == programs.end() ? std::nullopt : std::optional(*given);
}

Platform platform_for(const Row& row, const RemeasureSetup& setup, Seconds timeout) {
  const BackendProgram program =
      find_backend(program_given_for(row, setup.baseline_builds)
                       .value_or(program_given_for(row, setup.backends).value_or(row.backend)));
  const auto threads = row.threads ? std::optional(static_cast<int>(*row.threads)) : std::nullopt;
  Platform platform = probe(program, place(threads, setup.cores, setup.device), timeout);
  platform.rank_options.cores = setup.cores;
  if (!platform.description.unavailable.empty()) {
    throw InputError(
        fmt::format("cannot re-measure on {}: {}", row.backend, platform.description.unavailable));
  }
  if (platform.threads() != row.threads) {
    throw InputError(
        one_line(fmt::format("cannot re-measure {} on {}", platform_of(row).full_name(), platform.name())));
  }
  return platform;
}

/// A row may name a file of data, but never the code of a module, which only a config can add.
void load_graph_of(const Row& row) {
  const Case& spec = row.spec;
  if (!spec.has(Key::digest)) return;
  if (has_source(spec) ? is_source_added(spec) : !file_of_user_graph(spec[Key::digest]).empty()) return;
  if (spec.model() == "module") {
    throw InputError(
        fmt::format("cannot re-measure {}: a module runs only if --config names a config that has it, with "
                    "its file unchanged",
                    short_id(spec)));
  }
  try {
    const auto load = has_source(spec) ? load_hf_file : load_graph_file;
    if (load(row.graph_file.str()).keys.at(Key::digest) != spec.get(Key::digest))
      throw ModelError("it has changed");
  } catch (const std::runtime_error& error) {
    throw InputError(fmt::format("cannot re-measure the {} in {}: {}", has_source(spec) ? "model" : "graph",
                                 in_quotes(row.graph_file), error.what()));
  }
}

}  // namespace

std::vector<Row> measure_like(const std::vector<const Row*>& rows, int rounds, Seconds least_sample_time,
                              const RemeasureSetup& setup) {
  MeasureOptions options{.method = method_of(*rows.front(), rounds, least_sample_time), .ceilings = false};
  std::vector<Case> cases;
  std::set<std::string> ids;
  std::vector<Platform> platforms;
  std::map<Job, Row> results;
  for (const Row* row : rows) {
    Row& result = results.try_emplace(job_of(*row), *row).first->second;
    load_graph_of(*row);
    if (ids.insert(row->spec.id()).second) cases.push_back(row->spec);
    const auto is_platform_of_row = [&](const Platform& each) {
      return each.program.label == row->backend && each.threads() == row->threads;
    };
    if (std::ranges::any_of(platforms, is_platform_of_row)) continue;
    try {
      platforms.push_back(platform_for(*row, setup, options.method.timeout));
    } catch (const InputError& error) {
      if (!program_given_for(*row, setup.baseline_builds)) throw;
      result.status = Status::failed;
      result.message = error.what();
    }
  }
  move_to_free_cores(platforms, setup.cores);
  options.wanted = [&](const Case& spec, const Platform& platform) {
    return results.contains({spec.id(), platform.program.label, platform.threads()});
  };
  measure(cases, platforms, options, [&](Row row) {
    Row& result = results.at(job_of(row));
    result = std::move(row);
  });

  std::vector<Row> again(rows.size());
  std::ranges::transform(rows, again.begin(), [&](const Row* row) { return results.at(job_of(*row)); });
  return again;
}

}  // namespace dnnsweep
