#include "suite/workers/platform.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "suite/io/input_error.hpp"
#include "suite/io/words.hpp"
#include "suite/workers/core_claims.hpp"
#include "suite/workers/machine.hpp"
#include "suite/workers/own_library.hpp"

namespace dnnsweep {
namespace {

std::vector<Platform> probe_defaults(const Placement& placement, Seconds timeout) {
  const std::vector<std::string> installed = installed_backends();
  std::vector<Platform> found;
  std::string reasons;
  for (const char* name : native_backends) {
    std::string obstacle = "not installed";
    if (std::ranges::count(installed, name) != 0) {
      Platform platform = probe(find_backend(name), placement, timeout);
      obstacle = platform.obstacle();
      if (obstacle.empty()) found.push_back(std::move(platform));
    }
    reasons += fmt::format("\n  {}: {}", name, obstacle);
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

void require_unchanged(const Description& then, const Description& now) {
  std::vector<std::string> changes;
  const auto compare = [&](std::string_view name, const auto& before, const auto& after) {
    if (before != after) changes.push_back(fmt::format("{} from '{}' to '{}'", name, before, after));
  };
  compare("device", then.device, now.device);
  compare("cpu", then.cpu, now.cpu);
  if (!then.cpu) compare("device_id", then.device_id, now.device_id);
  compare("isa", then.isa, now.isa);
  compare("library", then.library, now.library);
  compare("simulated", then.simulated, now.simulated);
  if (changes.empty()) return;
  throw CaseError(Status::failed,
                  fmt::format("the worker changed during the run: {}", fmt::join(changes, ", ")));
}

}  // namespace

std::string Platform::device_id() const {
  if (fault || !description.cpu || placement.cores.empty()) return description.device_id;
  return "cpu " + cpu_list(placement.cores);
}

std::string Platform::name() const {
  return threads() ? fmt::format("{} ({})", program.label, counted(placement.threads, "thread"))
                   : program.label;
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
  if (std::string warning = warning_of_ignored_library(program.label, platform.description);
      program.library.empty() && !warning.empty()) {
    platform.warnings.push_back(std::move(warning));
  }
  return platform;
}

std::vector<Platform> list_platforms(const Config& config) {
  const Placement whole = place({}, config.cores, config.device);
  std::vector<int> thread_counts;
  for (const int count : config.threads) {
    if (std::ranges::count(thread_counts, count) == 0) thread_counts.push_back(count);
  }
  // A worker verifies its placement, so it is not asked for more threads than will be used.
  const int most_threads =
      thread_counts.empty() ? static_cast<int>(whole.threads) : std::ranges::max(thread_counts);
  const Placement first = place(std::clamp<int>(most_threads, 1, whole.threads), config.cores, config.device);
  std::vector<Platform> platforms;
  const Seconds timeout = config.method.timeout;
  for (Platform& platform : config.backends.empty() ? probe_defaults(first, timeout)
                                                    : probe_named(config.backends, first, timeout)) {
    if (!platform.description.cpu || thread_counts.empty()) {
      platform.placement = whole;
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
  // A GPU's worker that may use every core keeps none of them for itself.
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

void WorkerPool::with_worker(const std::function<void(Worker&)>& task) {
  if (platform_->fault) throw CaseError(*platform_->fault);
  std::unique_ptr<Worker> worker = std::move(idle_);
  if (!worker) worker = std::make_unique<Worker>(platform_->program, platform_->placement, timeout_);
  const Description& now = worker->description();
  if (!now.unavailable.empty())
    throw CaseError(Status::failed, "the backend cannot run any more: " + now.unavailable);
  require_unchanged(platform_->description, now);
  worker->give_up_at(give_up_at_);
  task(*worker);
  if (!now.reusable) return;
  try {
    worker->unload();
    idle_ = std::move(worker);
  } catch (const CaseError&) {
    retire();  // the task's results stand
  }
}

}  // namespace dnnsweep
