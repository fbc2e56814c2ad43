#include "suite/workers/machine.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hwloc.h>
#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <set>
#include <system_error>

#include "suite/io/input_error.hpp"
#include "suite/io/words.hpp"
#include "suite/workers/cgroup.hpp"

namespace dnnsweep {
namespace {

void require(int result) {
  if (result != 0) throw std::runtime_error("hwloc cannot read this machine's topology");
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

/// From the kernel, as hwloc would answer for whatever topology it was given.
std::set<int> allowed_cpus() {
  std::array<cpu_set_t, 8> mask{};
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot read this process's CPU affinity");
  }
  std::set<int> cpus;
  for (int cpu = 0; cpu < std::ssize(mask) * CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.insert(cpu);
  }
  return cpus;
}

/// These make hwloc describe another machine, unless HWLOC_THISSYSTEM=1 says that it is this one.
void ignore_foreign_topology() {
  if (const char* ours = std::getenv("HWLOC_THISSYSTEM"); ours && std::string_view(ours) == "1") return;
  for (const char* name :
       {"HWLOC_XMLFILE", "HWLOC_SYNTHETIC", "HWLOC_FSROOT", "HWLOC_CPUID_PATH", "HWLOC_COMPONENTS"}) {
    unsetenv(name);
  }
}

void identify(Machine& machine, hwloc_topology_t topology) {
  hwloc_obj_t package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
  const auto first_of = [&](std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (const char* text =
              hwloc_obj_get_info_by_name(package ? package : hwloc_get_root_obj(topology), name))
        return std::string(trimmed(text));
    }
    return std::string();
  };
  machine.cpu_name = first_of({"CPUModel"});
  machine.cpu_family = first_of({"CPUFamilyNumber", "CPUImplementer"});
  machine.cpu_model = first_of({"CPUModelNumber", "CPUPart"});
  machine.memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const hwloc_obj_type_t level : {HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L3CACHE, HWLOC_OBJ_L4CACHE}) {
    for (hwloc_obj_t cache = nullptr; (cache = hwloc_get_next_obj_by_type(topology, level, cache));)
      machine.cache_bytes += static_cast<std::int64_t>(cache->attr->cache.size);
  }
  if (utsname system{}; uname(&system) == 0)
    machine.os_kernel = fmt::format("{} {}", system.sysname, system.release);
  // The topology lacks the CPUs outside a cgroup's cpuset.
  const int cpus = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU);
  const int cores = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE);
  machine.all_cores = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)) * (cores > 0 ? cores : cpus) / cpus;
}

/// One for each CPU. A thread beyond the quota would be throttled, so a fraction of a CPU is left unused.
int threads_within_quota(const std::vector<int>& cpus, const Machine& machine) {
  const auto count = static_cast<double>(cpus.size());
  return std::max(1, static_cast<int>(std::min(count, machine.cpu_quota.value_or(count))));
}

Machine find_machine() {
  std::set<int> allowed = allowed_cpus();
  ignore_foreign_topology();
  hwloc_topology_t topology = nullptr;
  require(hwloc_topology_init(&topology));
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(topology, hwloc_topology_destroy);
  require(hwloc_topology_load(topology));

  Machine machine{.host = host_name(), .numa_nodes = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_NUMANODE)};
  identify(machine, topology);
  std::set<int> taken;
  for (hwloc_obj_t cpu = nullptr; (cpu = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, cpu));) {
    const auto number = static_cast<int>(cpu->os_index);
    hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, cpu);
    const int first = machine.first_cpu[number] = core ? hwloc_bitmap_first(core->complete_cpuset) : number;
    machine.numa_node[number] = cpu->nodeset ? hwloc_bitmap_first(cpu->nodeset) : 0;
    if (allowed.erase(number) == 0) continue;
    (taken.insert(first).second ? machine.cores : machine.siblings).push_back(number);
  }
  machine.cores.insert(machine.cores.end(), allowed.begin(), allowed.end());  // those that the topology lacks
  machine.cpu_quota = cgroup_cpu_quota();
  machine.default_threads = threads_within_quota(machine.cores, machine);
  return machine;
}

}  // namespace

const Machine& this_machine() {
  static const Machine machine = find_machine();
  return machine;
}

std::string cpu_list(const std::vector<int>& cpus) {
  const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> set(hwloc_bitmap_alloc(),
                                                                      hwloc_bitmap_free);
  for (const int cpu : cpus) hwloc_bitmap_set(set.get(), cpu);
  std::string text(hwloc_bitmap_list_snprintf(nullptr, 0, set.get()), ' ');
  hwloc_bitmap_list_snprintf(text.data(), text.size() + 1, set.get());
  return text;
}

Placement place(std::optional<int> threads, const std::vector<int>& cores, const std::string& device,
                const Machine& machine) {
  std::vector<int> allowed = machine.cores;
  allowed.insert(allowed.end(), machine.siblings.begin(), machine.siblings.end());
  for (const int core : cores) {
    if (std::ranges::count(cores, core) > 1) throw InputError(fmt::format("cores: {} is named twice", core));
    if (std::ranges::count(allowed, core) != 0) continue;
    std::ranges::sort(allowed);
    throw InputError(
        fmt::format("cores: this process may not use CPU {}, only {}", core, fmt::join(allowed, ", ")));
  }
  std::vector<int> chosen = cores.empty() ? allowed : cores;
  const int count =
      threads.value_or(cores.empty() ? machine.default_threads : threads_within_quota(cores, machine));
  if (count < 1) throw InputError(fmt::format("threads must be 1 or more, not {}", count));
  if (count > std::ssize(chosen)) {
    throw InputError(fmt::format("threads: {} would share the {} that {}", count,
                                 counted(chosen.size(), "CPU"),
                                 cores.empty() ? "this process may use" : "`cores` names"));
  }
  chosen.resize(count);
  return {count, chosen, device};
}

void require_cpu_quota(std::int64_t ranks, std::int64_t threads_each, const Machine& machine) {
  if (!machine.cpu_quota || static_cast<double>(ranks * threads_each) <= *machine.cpu_quota) return;
  throw CaseError(
      Status::unsupported,
      fmt::format("{}{} would be throttled by the cgroup's CPU quota of {:g}; use fewer, or raise the quota",
                  ranks > 1 ? fmt::format("{} ranks of ", ranks) : "", counted(threads_each, "thread"),
                  *machine.cpu_quota));
}

std::vector<std::vector<int>> split_among_ranks(const std::vector<int>& cpus, int ranks, int threads,
                                                const Machine& machine) {
  std::map<int, std::deque<int>> all;  // by NUMA node
  for (const int cpu : cpus)
    all[machine.numa_node.contains(cpu) ? machine.numa_node.at(cpu) : 0].push_back(cpu);
  std::map<int, std::deque<int>> left;
  std::int64_t left_count = 0;
  const auto refill = [&] {
    left = all;
    left_count = std::ssize(cpus);
  };
  std::vector<std::vector<int>> shares(ranks);
  for (std::vector<int>& share : shares) {
    if (left_count < threads) refill();
    while (std::ssize(share) < threads) {
      if (left_count == 0) refill();
      auto& node =
          std::ranges::max_element(left, {}, [](const auto& each) { return each.second.size(); })->second;
      for (; !node.empty() && std::ssize(share) < threads; node.pop_front(), --left_count)
        share.push_back(node.front());
    }
  }
  return shares;
}

}  // namespace dnnsweep
