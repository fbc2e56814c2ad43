#include "suite/workers/launch.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <csignal>

#include "backends/worker/json.hpp"
#include "suite/workers/custom_library.hpp"
#include "suite/workers/machine.hpp"
#include "suite/workers/process.hpp"

namespace dnnsweep {
namespace {

namespace fs = std::filesystem;

constexpr const char* socket_name = "socket";

int checked(int result, const std::string& what) {
  if (result < 0) throw CaseError(Status::failed, fmt::format("cannot {}: {}", what, std::strerror(errno)));
  return result;
}

/// Calls `attach`, which is bind() or connect(), on a new socket.
Descriptor attached_socket(const fs::path& path, int flags, decltype(&connect) attach,
                           const std::string& what) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.native().size() >= sizeof address.sun_path)
    throw CaseError(Status::failed,
                    fmt::format("{} is too long for a socket; set a shorter TMPDIR", path.string()));
  path.native().copy(address.sun_path, sizeof address.sun_path);
  Descriptor made(checked(socket(AF_UNIX, SOCK_STREAM | flags, 0), what));
  checked(attach(made.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), what);
  return made;
}

/// The first of these variables that is set. Slurm's come last, as mpiexec inside a job inherits them.
std::optional<int> launcher_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* text = std::getenv(name); text && parse_integer(text) >= 0)
      return static_cast<int>(*parse_integer(text));
  }
  return std::nullopt;
}

RankSetup find_setup(const Json& orders) {
  const auto rank =
      launcher_variable({"PMI_RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "RANK", "SLURM_PROCID"});
  const auto size =
      launcher_variable({"PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "WORLD_SIZE", "SLURM_STEP_NUM_TASKS"});
  const auto local = launcher_variable(
      {"MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "PALS_LOCAL_RANKID", "LOCAL_RANK", "SLURM_LOCALID"});
  const std::int64_t ranks = orders.at("ranks");
  if (!rank) throw std::runtime_error("the launcher sets no rank, as mpiexec, srun and torchrun do");
  if (size.value_or(ranks) != ranks || *rank >= ranks) {
    throw std::runtime_error(
        fmt::format("the launcher started {} ranks, not {}; write {{ranks}} for their number",
                    size.value_or(*rank + 1), ranks));
  }
  const int index = local.value_or(*rank);
  const int threads = orders.at("threads");
  std::vector<int> cpus = orders.at("cores");
  if (cpus.empty()) cpus = this_machine().cores;
  const std::vector<std::string> devices = orders.at("devices");
  return {.rank = *rank,
          .ranks = ranks,
          .placement = {threads, split_among_ranks(cpus, index + 1, threads).back(),
                        devices.at(index % devices.size())},
          .host = this_machine().host,
          .rendezvous = orders.at("rendezvous")};
}

}  // namespace

fs::path find_mpiexec() {
  // The build links to the launcher of the MPI that the workers use.
  std::error_code error;
  const fs::path link = find_program("dnnsweep-rank").parent_path().parent_path() / "lib/dnnsweep/mpiexec";
  if (exists(link, error)) return read_symlink(link, error);
  return find_program("mpiexec");
}

Rendezvous::Rendezvous(const Launch& launch) : launch_(launch) {
  std::error_code ignored;
  std::string name = fs::temp_directory_path(ignored) / "dnnsweep-XXXXXX";
  checked(mkdtemp(name.data()) ? 0 : -1, "make " + name);
  folder_ = fs::absolute(name);
  // Other hosts do not see this one's temporary folder.
  file_ = launch.launcher.empty() ? folder_ / "ranks" : fs::absolute("." + folder_.filename().string());
  listener_ = attached_socket(folder_ / socket_name, SOCK_CLOEXEC, bind, "make a socket in " + name);
  checked(listen(listener_.get(), 1), "listen in " + name);
}

Rendezvous::~Rendezvous() {
  std::error_code ignored;
  remove(file_, ignored);
  remove_socket();
}

void Rendezvous::remove_socket() const {
  std::error_code ignored;
  remove(folder_ / socket_name, ignored);
  remove(folder_, ignored);
}

std::vector<std::string> Rendezvous::command(const BackendProgram& program) const {
  const fs::path starter = find_program("dnnsweep-rank");
  if (starter.empty()) throw CaseError(Status::failed, "dnnsweep-rank is not beside dnnsweep or on PATH");
  Variables variables = preload_variables(program.library);
  if (launch_.launcher.empty()) variables["GLOO_SOCKET_IFNAME"] = "lo";  // keeps PyTorch's ports on this host
  const Json orders{{"ranks", launch_.ranks},     {"threads", launch_.threads},      {"cores", launch_.cores},
                    {"devices", launch_.devices}, {"socket", folder_ / socket_name}, {"rendezvous", file_},
                    {"variables", variables}};
  const std::string count = fmt::to_string(launch_.ranks);
  if (launch_.launcher.empty()) return {find_mpiexec(), "-n", count, starter, to_line(orders), program.path};

  std::string launcher = launch_.launcher;
  constexpr std::string_view field = "{ranks}";
  for (std::size_t at = 0; (at = launcher.find(field, at)) != std::string::npos;)
    launcher.replace(at, field.size(), count);
  return {"/bin/sh",       "-c",        fmt::format("exec env {} \"$@\"", launcher), "sh", starter,
          to_line(orders), program.path};
}

void become_rank(const std::string& orders_text, const std::string& worker) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // a launcher gives each rank a process group of its own
  const Json orders = Json::parse(orders_text);
  RankSetup setup = find_setup(orders);
  Descriptor suite;
  if (setup.rank == 0) {
    suite = attached_socket(orders.at("socket").get<std::string>(), 0, connect,
                            "reach dnnsweep, on whose host the launcher must start rank 0");
    setup.descriptor = suite.get();
  }
  Variables variables = orders.at("variables");
  variables[rank_variable] = to_line(setup);
  replace_this_process({worker}, setup.placement.cores, variables);
}

}  // namespace dnnsweep
