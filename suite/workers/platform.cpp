#include "suite/workers/platform.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "suite/io/add_once.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/words.hpp"
#include "suite/workers/cgroup.hpp"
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

std::vector<Platform> probe_backends(const Config& config, const Placement& placement, Seconds timeout) {
  if (!config.backends.empty()) return probe_named(config.backends, placement, timeout);
  std::vector<Platform> found;
  if (config.needs_native) found = probe_defaults(placement, timeout);
  if (config.needs_torch) found.push_back(probe_named({"torch"}, placement, timeout).front());
  return found;
}

constexpr std::string_view all_devices = "all";

/// Empty unless the text is a list.
std::vector<std::string> listed_devices(const std::string& text) {
  std::vector<std::string> devices;
  if (text.find(',') == std::string::npos) return devices;
  for (const std::string_view piece : split(text, ',')) {
    const std::string device(trimmed(piece));
    if (device.empty() || device == all_devices || std::ranges::count(devices, device) != 0) {
      throw InputError(
          fmt::format("device takes `all`, or distinct cards such as 0,1,2,3, not {}", in_quotes(text)));
    }
    devices.push_back(device);
  }
  return devices;
}

/// The platform on each listed card. Without a list, cards are added until the worker finds no new one.
std::vector<Platform> on_each_card(const Platform& first, const std::vector<std::string>& listed,
                                   const Config& config) {
  std::vector<Platform> cards{first};
  std::vector<std::string> devices{first.placement.device};
  while (listed.empty() || cards.size() < listed.size()) {
    Placement placement = first.placement;
    placement.device = listed.empty() ? fmt::to_string(cards.size()) : listed[cards.size()];
    Platform card = probe(first.program, placement, config.method.timeout);
    const std::string& why = card.description.unavailable;
    if (!listed.empty() && !why.empty())
      throw InputError(fmt::format("backend {} cannot run here: {}", first.program.label, why));
    const auto is_same = [&](const Platform& each) {
      return each.description.device_id == card.description.device_id;
    };
    if (listed.empty() && (!card.why_unavailable().empty() || std::ranges::any_of(cards, is_same))) {
      if (cards.size() < static_cast<std::size_t>(first.description.device_count.value_or(0))) {
        throw InputError(
            fmt::format("backend {} cannot run on device {}: {}; list the other cards with --device",
                        first.program.label, cards.size(), card.why_unavailable()));
      }
      break;
    }
    card.description.cpu = false;  // also if its worker failed to say so
    card.warnings.clear();
    card.card_index = static_cast<int>(cards.size());
    devices.push_back(placement.device);
    cards.push_back(std::move(card));
  }
  for (Platform& card : cards) {
    card.rank_options = first.rank_options;
    card.rank_options.devices = devices;
    card.card_role = config.each_device ? CardRole::each : CardRole::one_of_several;
  }
  return cards;
}

}  // namespace

std::int64_t Platform::thread_count(std::int64_t ranks) const {
  if (!rank_options.divides_threads) return placement.threads;
  const std::int64_t on_a_host = (ranks + rank_options.hosts - 1) / rank_options.hosts;
  return std::max<std::int64_t>(1, placement.threads / on_a_host);
}

std::string Platform::device_id() const {
  if (card_role != CardRole::none && description.device_id.empty()) return "device " + placement.device;
  if (fault || !description.cpu || placement.cores.empty()) return description.device_id;
  return "cpu " + cpu_list(placement.cores);
}

std::optional<std::int64_t> Platform::memory_bytes() const {
  return description.cpu ? memory_left_bytes() : description.memory_bytes;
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
  const std::vector<std::string> listed = listed_devices(config.device);
  const bool several =
      !listed.empty() || config.device == all_devices || (config.each_device && config.device.empty());
  const std::string device = !listed.empty() ? listed.front() : several ? "0" : config.device;
  const Placement all_cores = place({}, config.cores, device);
  std::vector<int> thread_counts;
  for (const int count : config.threads) add_once(thread_counts, count);
  // A worker verifies its placement, so it is not asked for more threads than will be used.
  const int max_threads =
      thread_counts.empty() ? static_cast<int>(all_cores.threads) : std::ranges::max(thread_counts);
  const Placement first = place(std::clamp<int>(max_threads, 1, all_cores.threads), config.cores, device);
  std::vector<Platform> platforms;
  const Seconds timeout = config.method.timeout;
  for (Platform& platform : probe_backends(config, first, timeout)) {
    const bool on_card = !platform.description.cpu;
    platform.rank_options = {.launcher = config.launcher,
                             .hosts = config.hosts,
                             .cores = config.cores,
                             .divides_threads = on_card || thread_counts.empty()};
    if (on_card || thread_counts.empty()) {
      platform.placement = all_cores;
      std::ranges::move(on_card && several ? on_each_card(platform, listed, config) : std::vector{platform},
                        std::back_inserter(platforms));
      continue;
    }
    for (const int count : thread_counts) {
      platform.placement = place(count, config.cores, device);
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
