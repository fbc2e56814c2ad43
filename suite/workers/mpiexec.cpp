#include "suite/workers/mpiexec.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "suite/workers/backend_program.hpp"
#include "suite/workers/custom_library.hpp"

namespace dnnsweep {
namespace {

namespace fs = std::filesystem;

fs::path library_folder() {
  return find_program("dnnsweep-rank").parent_path().parent_path() / "lib/dnnsweep";
}

/// The library is named by a descriptor of this process, as LD_PRELOAD cannot hold a path with a space.
fs::path loopback_library() {
  const fs::path file = library_folder() / "libdnnsweep-loopback.so";
  static const Descriptor library(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (library.get() < 0)
    throw CaseError(Status::failed, fmt::format("this installation lacks {}", file.string()));
  return "/proc" / fs::read_symlink("/proc/self") / "fd" / fmt::to_string(library.get());
}

}  // namespace

fs::path find_mpiexec() {
  std::error_code error;
  const fs::path link = library_folder() / "mpiexec";
  if (exists(link, error)) return read_symlink(link, error);
  return find_program("mpiexec");
}

// Each library ignores the variables of the others. Open MPI's launcher reads OMPI_ up to 4.1, and PRTE_
// since.
Variables one_host_variables(const fs::path& folder) {
  const std::string no_scheduler = "^slurm,tm,pbs,lsf,gridengine";
  return {
      {"LD_PRELOAD", preload_variables(loopback_library()).at("LD_PRELOAD")},

      // In a batch job MPICH would use the job's hosts, and start its ranks in a step that can wait for
      // others.
      {"HYDRA_LAUNCHER", "fork"},
      {"HYDRA_RMK", "user"},
      {"HYDRA_HOST_FILE", ""},
      {"HYDRA_BINDING", ""},
      {"HYDRA_IFACE", "lo"},

      // Open MPI would allow one rank for each of the job's tasks, bind each to one core, and refuse root,
      // who is the user in most containers.
      {"OMPI_MCA_ras", no_scheduler},
      {"PRTE_MCA_ras", no_scheduler},
      {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
      {"PRTE_MCA_rmaps_default_mapping_policy", "slot:oversubscribe"},
      {"OMPI_MCA_hwloc_base_binding_policy", "none"},
      {"PRTE_MCA_hwloc_default_binding_policy", "none"},
      {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
      {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
      {"OMPI_MCA_orte_tmpdir_base", folder},
      {"PRTE_MCA_prte_tmpdir_base", folder},

      // The ranks use shared memory or loopback.
      {"OMPI_MCA_pml", "ob1"},
      {"OMPI_MCA_btl", "^tcp,ofi,uct,openib,usnic"},
      {"UCX_TLS", "self,sm"},
      {"UCX_NET_DEVICES", ""},
      {"FI_TCP_IFACE", "lo"},
      {"FI_SOCKETS_IFACE", "lo"},
      {"GLOO_SOCKET_IFNAME", "lo"},
      {"NCCL_SOCKET_IFNAME", "lo"},
      {"NCCL_COMM_ID", ""},
  };
}

}  // namespace dnnsweep
