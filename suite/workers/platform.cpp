#include "suite/workers/platform.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "suite/io/input_error.hpp"
#include "suite/workers/core_claims.hpp"
#include "suite/workers/custom_library.hpp"
#include "suite/workers/machine.hpp"

namespace dnnsweep {
namespace {

std::vector<Platform> probe_defaults(const Placement& placement, Seconds timeout) {
  const std::vector<std::string> installed = installed_backends();
  std::vector<Platform> found;
  std::string reasons;
  for (const char* name : native_backends) {
    std::string reason = "not installed";
    if (std::ranges::count(installed, name) != 0) {
      Platform platform = probe(find_backend(name), placement, timeout);
      reason = platform.why_unavailable();
      if (reason.empty()) found.push_back(std::move(platform));
    }
    reasons += fmt::format("\n  {}: {}", name, reason);
  }
  if (found.empty())
    throw InputError("no native backend can run here; name another with --backend" + reasons);
  return found;
}

std::vector<Platform> probe_named(const std::vector<std::string>& names, const Placement& placement,
                                  Seconds timeout) {
  std::vector<BackendProgram> programs;
  for (const std::string& name : names) {
    BackendProgram program = find_backend(name);
    if (std::ranges::count(programs, program.label, &BackendProgram::label) != 0) {
      throw InputError(
          fmt::format("backend {} is named twice; tell them apart as LABEL=PATH", program.label));
    }
    programs.push_back(std::move(program));
  }
  std::vector<Platform> found;
  for (const BackendProgram& program : programs) {
    found.push_back(probe(program, placement, timeout));
    if (const std::string& why = found.back().description.unavailable; !why.empty()) {
      throw InputError(fmt::format("backend {} cannot run here: {}", program.label, why));
    }
  }
  return found;
}

}  // namespace

std::string Platform::device_id() const {
  if (fault || !description.cpu || placement.cores.empty()) return description.device_id;
  return "cpu " + cpu_list(placement.cores);
}

std::optional<std::int64_t> Platform::memory_bytes() const {
  return description.cpu ? available_host_memory_bytes() : description.memory_bytes;
}

Platform probe(const BackendProgram& program, const Placement& placement, Seconds timeout) {
  Platform platform{program, placement};
  try {
    platform.description = Worker(program, placement, timeout).description();
  } catch (const CaseError& error) {
    if (program.library.empty()) {
      platform.fault = error;
    } else {
      platform.description.unavailable = fmt::format("with {}, {}", program.library.string(), error.what());
    }
  }
  if (std::string warning = ignored_library_warning(program.label, platform.description);
      program.library.empty() && !warning.empty()) {
    platform.warnings.push_back(std::move(warning));
  }
  return platform;
}

std::vector<Platform> list_platforms(const Config& config) {
  const Placement all_cores = place({}, config.cores, config.device);
  std::vector<int> thread_counts;
  for (const int count : config.threads) {
    if (std::ranges::count(thread_counts, count) == 0) thread_counts.push_back(count);
  }
  // A worker verifies its placement, so it is not asked for more threads than will be used.
  const int max_threads =
      thread_counts.empty() ? static_cast<int>(all_cores.threads) : std::ranges::max(thread_counts);
  const Placement first =
      place(std::clamp<int>(max_threads, 1, all_cores.threads), config.cores, config.device);
  std::vector<Platform> platforms;
  const Seconds timeout = config.method.timeout;
  for (Platform& platform : config.backends.empty() ? probe_defaults(first, timeout)
                                                    : probe_named(config.backends, first, timeout)) {
    if (!platform.description.cpu || thread_counts.empty()) {
      platform.placement = all_cores;
      platforms.push_back(platform);
      continue;
    }
    for (const int count : thread_counts) {
      platform.placement = place(count, config.cores, config.device);
      platforms.push_back(platform);
      platform.warnings.clear();
    }
  }
  return platforms;
}

void move_to_free_cores(std::span<Platform> platforms, const std::vector<int>& named) {
  // A GPU's worker that may use every core claims none of them.
  std::vector<Platform*> pinned;
  for (Platform& platform : platforms) {
    const bool everywhere = platform.placement.cores.size() >= this_machine().cores.size();
    if (platform.description.cpu || !everywhere) pinned.push_back(&platform);
  }
  if (pinned.empty()) return;
  Platform& widest =
      *std::ranges::max(pinned, {}, [](const Platform* each) { return each->placement.threads; });
  const auto [cpus, warning] = claim_cores(static_cast<int>(widest.placement.threads), named);
  for (Platform* each : pinned)
    each->placement.cores.assign(cpus.begin(), cpus.begin() + each->placement.threads);
  const bool timed_on_cpu =
      std::ranges::any_of(pinned, [](const Platform* each) { return each->description.cpu; });
  if (timed_on_cpu && !warning.empty()) widest.warnings.push_back(warning);
}

std::vector<Platform> find_platforms(const Config& config) {
  std::vector<Platform> platforms = list_platforms(config);
  move_to_free_cores(platforms, config.cores);
  return platforms;
}

}  // namespace dnnsweep
