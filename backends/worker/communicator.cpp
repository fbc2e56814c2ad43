#include "backends/worker/communicator.hpp"

#include <dlfcn.h>

#include <filesystem>
#include <stdexcept>

namespace dnnsweep {
namespace {

std::filesystem::path plugin_path() {
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return folder.parent_path() / "lib/dnnsweep/libdnnsweep-mpi.so";
}

Communicator& start_mpi() {
  // Open MPI's own plugins need its symbols to be global.
  void* plugin = dlopen(plugin_path().c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* start = plugin ? dlsym(plugin, "dnnsweep_start_mpi") : nullptr;
  if (!start) throw std::runtime_error(std::string("cannot load MPI: ") + dlerror());
  return *reinterpret_cast<Communicator* (*)()>(start)();
}

}  // namespace

std::string why_no_mpi() {
  if (exists(plugin_path())) return {};
  return "several ranks need MPI, which this installation lacks; build from source with scripts/setup.sh";
}

Communicator& communicator() {
  static Communicator& mpi = start_mpi();
  return mpi;
}

}  // namespace dnnsweep
