#include "suite/workers/rank_workers.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "suite/io/words.hpp"
#include "suite/workers/core_claims.hpp"
#include "suite/workers/mpiexec.hpp"

namespace dnnsweep {
namespace {

[[noreturn]] void refuse(const std::string& reason) { throw CaseError(Status::unsupported, reason); }

const std::vector<int>& usable_cores(const Platform& platform) {
  return platform.rank_options.cores.empty() ? this_machine().cores : platform.rank_options.cores;
}

/// The CPUs of all ranks on this host. A GPU's ranks only launch kernels, so they may share them.
std::vector<int> choose_cores(const Platform& platform, int ranks, int threads) {
  const RankOptions& options = platform.rank_options;
  const Machine& machine = this_machine();
  const std::vector<int>& cpus = usable_cores(platform);
  if (!platform.description.cpu || std::int64_t{ranks} * threads > std::ssize(cpus)) return cpus;
  if (options.cores.empty() && machine.numa_nodes == 1) return claim_cores(ranks * threads, {}).cpus;
  std::vector<int> chosen;
  for (const auto& share : split_among_ranks(cpus, ranks, threads))
    chosen.insert(chosen.end(), share.begin(), share.end());
  return claim_cores(ranks * threads, chosen).cpus;
}

/// Without a list, a host's ranks take the platform's card and those after it.
std::vector<std::string> choose_devices(const Platform& platform, std::int64_t ranks) {
  const std::string& first = platform.placement.device;
  if (platform.description.cpu) return {first};
  std::vector<std::string> devices = platform.rank_options.devices;
  if (devices.empty()) {
    const std::size_t digits = first.find_last_not_of("0123456789") + 1;
    const std::string kind = first.substr(0, digits) + (digits == first.size() && digits > 0 ? ":" : "");
    const std::int64_t count = platform.description.device_count.value_or(INT64_MAX);
    for (auto index = parse_integer(first.substr(digits)).value_or(0);
         index < count && std::ssize(devices) < ranks; ++index)
      devices.push_back(kind + fmt::to_string(index));
  }
  return devices;
}

void require_cores_or_cards(const Platform& platform, std::int64_t ranks) {
  require_cpu_quota(ranks, platform.timed_threads(ranks));
  if (platform.description.cpu) {
    const std::int64_t threads = platform.thread_count(ranks), cores = std::ssize(usable_cores(platform));
    if (ranks * threads <= cores || platform.rank_options.may_share_cores) return;
    refuse(fmt::format("{} ranks of {} need more than the {} here; use fewer, or other hosts with --launcher",
                       ranks, counted(threads, "thread"), counted(cores, "core")));
  }
  const std::int64_t cards = std::ssize(choose_devices(platform, ranks));
  if (cards >= ranks || platform.description.shards) return;
  refuse(fmt::format("{} ranks need a card each, and there {} {}; use fewer, or other hosts with --launcher",
                     ranks, cards == 1 ? "is" : "are", cards));
}

}  // namespace

void require_ranks(const Platform& platform, std::int64_t ranks) {
  if (ranks == 1) return require_cpu_quota(1, platform.timed_threads(1));
  const Description& description = platform.description;
  const RankOptions& options = platform.rank_options;
  if (std::ranges::count(description.features, "ranks") == 0)
    refuse("the worker does not list ranks among its features");
  if (!description.ranks_unavailable.empty()) refuse(description.ranks_unavailable);
  if (description.shards && options.hosts > 1) refuse("this backend shards over the devices of one host");
  if (!description.shards && !options.launcher.empty()) return;  // each host checks its own ranks
  if (!description.shards && find_mpiexec().empty())
    refuse("several ranks need a launcher, and there is no mpiexec on PATH; install MPI, or give --launcher");
  require_cores_or_cards(platform, ranks);
}

std::unique_ptr<Worker> start_ranks(const Platform& platform, std::int64_t ranks, Seconds timeout) {
  const RankOptions& options = platform.rank_options;
  const auto threads = static_cast<int>(platform.thread_count(ranks));

  if (platform.description.shards) {
    std::vector<int> cpus = choose_cores(platform, static_cast<int>(ranks), threads);
    const std::string devices = fmt::to_string(fmt::join(options.devices, ","));
    const Placement placement{threads, std::move(cpus), devices.empty() ? platform.placement.device : devices,
                              ranks};
    auto worker = std::make_unique<Worker>(platform.program, placement, timeout);
    if (!worker->description().unavailable.empty()) refuse(worker->description().unavailable);
    return worker;
  }

  const bool local = options.launcher.empty();
  const Launch launch{
      .ranks = ranks,
      .launcher = options.launcher,
      .threads = threads,
      .cores = local ? choose_cores(platform, static_cast<int>(ranks), threads) : options.cores,
      .devices = choose_devices(platform, ranks),
      .may_share_cores = options.may_share_cores,
      .timed_threads = platform.timed_threads(ranks)};
  return std::make_unique<Worker>(platform.program, launch, timeout);
}

}  // namespace dnnsweep
