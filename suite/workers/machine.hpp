// What this process may use of the host, and where its workers run.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backends/worker/protocol.hpp"

namespace dnnsweep {

struct Machine {
  std::string host = {};
  std::vector<int> cores = {};     // one allowed logical CPU for each physical core, in topology order
  std::vector<int> siblings = {};  // the other allowed logical CPUs
  int default_threads = 1;         // one for each of `cores`, or fewer under a cgroup's quota
  int numa_nodes = 1;
  /// For each logical CPU, allowed or not, the first one of its physical core.
  std::map<int, int> first_cpu = {};
  std::map<int, int> numa_node = {};  // of each logical CPU
  int all_cores = 1;                  // the host's physical cores, allowed or not

  std::string cpu_name = {};
  std::string cpu_family = {};  // CPUID's numbers; on Arm, the implementer and the part
  std::string cpu_model = {};
  std::int64_t memory_bytes = 0;  // installed
  std::int64_t cache_bytes = 0;   // of all caches beyond the first level
  std::string os_kernel = {};
  std::optional<double> cpu_quota = {};  // of the cgroup, in CPUs
};

/// Detected on the first call.
const Machine& this_machine();

/// Such as "0-3,8".
std::string cpu_list(const std::vector<int>& cpus);

/// Pins `threads` to the first of `cores`. Without `cores`, physical cores are used before their siblings.
/// Without `threads`, there is one for each core named, or else for each of the machine's, within the quota.
/// Throws InputError for a core that is not allowed, and for more threads than there are CPUs.
Placement place(std::optional<int> threads = {}, const std::vector<int>& cores = {},
                const std::string& device = {}, const Machine& machine = this_machine());

/// Throws CaseError with `unsupported` if the cgroup would throttle that many busy threads.
void require_cpu_quota(std::int64_t ranks, std::int64_t threads_each,
                       const Machine& machine = this_machine());

/// The CPUs of each of `ranks` ranks on one host, taken from `cpus`. Each rank goes to the NUMA node that has
/// the most left, and leaves it only if that has too few. Once all are taken, they are used again.
std::vector<std::vector<int>> split_among_ranks(const std::vector<int>& cpus, int ranks, int threads,
                                                const Machine& machine = this_machine());

}  // namespace dnnsweep
