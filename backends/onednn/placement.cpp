#include "backends/onednn/placement.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <omp.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <dnnl.hpp>
#include <filesystem>

#include "backends/worker/library.hpp"

namespace dnnsweep::onednn {
namespace {

// The KMP_ variables are those of LLVM's and Intel's OpenMP.
constexpr std::array overruled{"ONEDNN_DEFAULT_FPMATH_MODE",
                               "DNNL_DEFAULT_FPMATH_MODE",
                               "OMP_NUM_THREADS",
                               "OMP_THREAD_LIMIT",
                               "OMP_DYNAMIC",
                               "OMP_PLACES",
                               "OMP_PROC_BIND",
                               "OMP_NESTED",
                               "OMP_MAX_ACTIVE_LEVELS",
                               "GOMP_CPU_AFFINITY",
                               "KMP_AFFINITY",
                               "KMP_HW_SUBSET",
                               "KMP_HOT_TEAMS_MODE",
                               "KMP_PLACE_THREADS",
                               "KMP_ALL_THREADS",
                               "KMP_DEVICE_THREAD_LIMIT"};

constexpr int most_cpus = 8192;  // Linux's limit
using CpuSet = std::array<cpu_set_t, most_cpus / CPU_SETSIZE>;

/// A failure shows when the threads are verified.
void bind_this_thread(std::span<const int> cpus) {
  CpuSet set{};
  for (const int cpu : cpus) CPU_SET_S(cpu, sizeof set, set.data());
  sched_setaffinity(0, sizeof set, set.data());
}

std::vector<int> cpus_of_this_thread() {
  CpuSet set{};
  sched_getaffinity(0, sizeof set, set.data());
  std::vector<int> cpus;
  for (int cpu = 0; cpu < most_cpus; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof set, set.data())) cpus.push_back(cpu);
  }
  return cpus;
}

/// oneDNN must run on the threads that are verified here, which a user's build of it may not.
void require_one_runtime() {
  if (dnnl::version()->cpu_runtime != DNNL_RUNTIME_OMP)
    throw std::runtime_error("this oneDNN does not use OpenMP; build it with ONEDNN_CPU_RUNTIME=OMP");
  const std::filesystem::path ours = file_defining("GOMP_parallel"),
                              other = file_defining("__kmpc_fork_call");
  if (other.empty() || other == ours) return;
  throw std::runtime_error(
      fmt::format("two OpenMP runtimes are loaded, {} and {}; put the second in LD_PRELOAD", ours.string(),
                  other.string()));
}

/// By default a waiting thread of LLVM's runtime yields its core. Any other busy process then keeps the core
/// for a whole time slice at each barrier, and a step takes up to 20 times as long. So the threads spin
/// briefly and then sleep, as GCC's do. The runtime reads these variables at its first call, and a user's own
/// stay.
void wait_without_yielding() {
  setenv("KMP_USE_YIELD", "2", 0);  // yields only if there are more threads than CPUs
  if (!std::getenv("OMP_WAIT_POLICY")) setenv("KMP_BLOCKTIME", "5", 0);  // milliseconds
}

[[noreturn]] void refuse(const std::string& fault) {
  throw std::runtime_error(fmt::format("{}; check the cpuset and the OMP_ and KMP_ variables (OpenMP is {})",
                                       fault, file_defining("GOMP_parallel").string()));
}

}  // namespace

bool is_overruled(std::string_view variable) { return std::ranges::count(overruled, variable) > 0; }

bool runtime_keeps_spare_threads() { return !file_defining("__kmpc_fork_call").empty(); }

void restart_placed(const Placement& placement, const char* argument) {
  for (const char* name : overruled) unsetenv(name);
  setenv("OMP_NUM_THREADS", std::to_string(placement.threads).c_str(), 1);
  setenv("KMP_HOT_TEAMS_MODE", "1", 1);  // spare threads stay in the team, which makes resizing it cheap
  if (!placement.cores.empty()) {
    setenv("OMP_PLACES", fmt::format("{{{}}}", fmt::join(placement.cores, "},{")).c_str(), 1);
    setenv("OMP_PROC_BIND", "close", 1);
    bind_this_thread(placement.cores);
  }
  const auto program = std::filesystem::read_symlink("/proc/self/exe");
  execl(program.c_str(), program.c_str(), argument, nullptr);
  throw std::system_error(errno, std::generic_category(), "cannot start " + program.string());
}

void start_threads(const Placement& placement) {
  require_one_runtime();
  wait_without_yielding();
  const std::span cores(placement.cores);
  if (!cores.empty()) {
    // libgomp has bound this thread to the first core even where another runtime is preloaded in its place.
    // That runtime takes this thread's CPUs at its first call as all that there are.
    bind_this_thread(cores);
    omp_get_num_places();
    bind_this_thread(cores.first(1));
  }
  std::vector<std::vector<int>> found;
#pragma omp parallel
  {
#pragma omp single
    found.resize(omp_get_num_threads());
    found[omp_get_thread_num()] = cpus_of_this_thread();
  }
  // LLVM's runtime registers itself in a file, which it leaves behind unless the process exits normally.
  shm_unlink(fmt::format("/__KMP_REGISTERED_LIB_{}_{}", getpid(), getuid()).c_str());
  if (std::ssize(found) != placement.threads)
    refuse(fmt::format("OpenMP starts {} of the {} threads", found.size(), placement.threads));
  for (std::size_t thread = 0; thread < std::min(found.size(), cores.size()); ++thread) {
    if (found[thread] == std::vector{cores[thread]}) continue;
    refuse(fmt::format("OpenMP thread {} is bound to CPU {}, not to CPU {}", thread,
                       fmt::join(found[thread], ","), cores[thread]));
  }
}

}  // namespace dnnsweep::onednn
