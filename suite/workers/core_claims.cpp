#include "suite/workers/core_claims.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/file.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <sstream>
#include <thread>

#include "suite/io/descriptor.hpp"

namespace dnnsweep {
namespace {

using namespace std::chrono_literals;

/// A claim is an advisory lock on one byte, numbered after the core, of the files that represent this
/// process's namespaces. Every user can open those, most containers share one of them with the host, and the
/// kernel drops the locks when the process ends.
class Claims {
 public:
  Claims() {
    for (const char* path : {"/proc/self/ns/user", "/proc/self/ns/time", "/proc/self/ns/net"}) {
      files_.emplace_back(open(path, O_RDONLY | O_CLOEXEC));
    }
  }

  /// Until end_choice(), other runs wait here. They do not wait long, in case this one is suspended.
  void begin_choice() const {
    const auto deadline = std::chrono::steady_clock::now() + 200ms;
    for (const Descriptor& file : files_) {
      while (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
             std::chrono::steady_clock::now() < deadline) {
        std::this_thread::sleep_for(1ms);
      }
    }
  }

  void end_choice() const {
    for (const Descriptor& file : files_) flock(file.get(), LOCK_UN);
  }

  bool is_taken(int core) const {
    return std::ranges::any_of(files_, [&](const Descriptor& file) {
      struct flock lock = lock_on(core, F_WRLCK);
      return fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    });
  }

  void take(int core) const {
    const struct flock lock = lock_on(core, F_RDLCK);
    for (const Descriptor& file : files_) fcntl(file.get(), F_OFD_SETLK, &lock);
  }

 private:
  static struct flock lock_on(int core, short type) {
    return {.l_type = type, .l_whence = SEEK_SET, .l_start = core, .l_len = 1, .l_pid = 0};
  }

  std::vector<Descriptor> files_;
};

/// For each CPU, in ticks of 10 ms.
std::map<int, std::int64_t> idle_ticks() {
  std::map<int, std::int64_t> ticks;
  std::ifstream file("/proc/stat");
  std::string line;
  std::getline(file, line);  // the sum over all CPUs
  while (std::getline(file, line) && line.starts_with("cpu")) {
    int cpu = 0;
    std::int64_t user = 0, nice = 0, system = 0, idle = 0, io_wait = 0;
    std::istringstream(line.substr(3)) >> cpu >> user >> nice >> system >> idle >> io_wait;
    ticks[cpu] = idle + io_wait;
  }
  return ticks;
}

/// The CPUs that are idle for less than half of 40 ms. The wait is skipped when nothing else is running.
std::set<int> busy_cpus() {
  double load = 0;
  int running = 0;
  std::ifstream("/proc/loadavg") >> load >> load >> load >> running;
  if (running <= 1) return {};
  auto before = idle_ticks();
  std::this_thread::sleep_for(40ms);
  std::set<int> busy;
  for (const auto& [cpu, ticks] : idle_ticks()) {
    if (ticks - before[cpu] < 2) busy.insert(cpu);
  }
  return busy;
}

/// In the order of preference.
enum class Use { ours, free, busy, taken };

std::string contention_warning(const std::vector<int>& cpus, const std::map<int, Use>& uses) {
  std::vector<std::string> parts;
  for (const auto& [use, words] : {std::pair(Use::taken, "another dnnsweep is using"),
                                   std::pair(Use::busy, "other work is running on")}) {
    std::vector<int> shared = cpus;
    std::erase_if(shared, [&, wanted = use](int cpu) { return uses.at(cpu) != wanted; });
    if (!shared.empty()) parts.push_back(fmt::format("{} CPU {}", words, cpu_list(shared)));
  }
  if (parts.empty()) return {};
  return fmt::format("{}, so the times may be too long; choose free cores with `cores`, or use fewer threads",
                     fmt::join(parts, ", and "));
}

}  // namespace

ClaimedCores claim_cores(int count, const std::vector<int>& named, const Machine& machine) {
  static const Claims claims;
  static std::vector<int> ours;
  const auto core_of = [&](int cpu) {
    return machine.first_cpu.contains(cpu) ? machine.first_cpu.at(cpu) : cpu;
  };
  const std::vector<int> first_choice = place(count, named, {}, machine).cores;
  const std::set<int> busy = busy_cpus();

  claims.begin_choice();
  std::map<int, Use> uses;
  std::vector<int> cpus;
  for (std::vector<int> group : {machine.cores, machine.siblings}) {
    for (const int cpu : group) {
      uses[cpu] = std::ranges::count(ours, cpu) != 0 ? Use::ours
                  : claims.is_taken(core_of(cpu))    ? Use::taken
                  : busy.contains(cpu)               ? Use::busy
                                                     : Use::free;
    }
    std::ranges::stable_sort(group, {}, [&](int cpu) {
      return std::pair(uses[cpu], std::ranges::find(ours, cpu) - ours.begin());
    });
    cpus.insert(cpus.end(), group.begin(), group.end());
  }
  if (!named.empty()) cpus = first_choice;
  cpus.resize(count);
  for (const int cpu : cpus) {
    claims.take(core_of(cpu));
    if (uses[cpu] != Use::ours) ours.push_back(cpu);
  }
  claims.end_choice();
  return {cpus, contention_warning(cpus, uses)};
}

}  // namespace dnnsweep
