#include "suite/workers/launch.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <csignal>

#include "backends/worker/json.hpp"
#include "suite/workers/custom_library.hpp"
#include "suite/workers/machine.hpp"
#include "suite/workers/mpiexec.hpp"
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

// What launchers tell a rank. Slurm's come last, as mpiexec may start its helpers with srun.
using Names = std::vector<const char*>;
const Names rank_names{"PMI_RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "RANK", "SLURM_PROCID"};
const Names size_names{"PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "WORLD_SIZE", "SLURM_STEP_NUM_TASKS"};
const Names local_rank_names{"MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "PALS_LOCAL_RANKID",
                             "LOCAL_RANK", "SLURM_LOCALID"};

/// The first of these variables that is set.
std::optional<int> launcher_variable(const Names& names) {
  for (const char* name : names) {
    if (const char* text = std::getenv(name); text && parse_integer(text) >= 0)
      return static_cast<int>(*parse_integer(text));
  }
  return std::nullopt;
}

RankSetup find_setup(const Json& orders) {
  const auto rank = launcher_variable(rank_names);
  const auto size = launcher_variable(size_names);
  const auto local = launcher_variable(local_rank_names);
  const std::int64_t ranks = orders.at("ranks");
  if (!rank) throw std::runtime_error("the launcher sets no rank, as mpiexec, srun and torchrun do");
  if (size.value_or(ranks) != ranks || *rank >= ranks) {
    throw std::runtime_error(
        fmt::format("the launcher started {} ranks, not {}; write {{ranks}} for their number",
                    size.value_or(*rank + 1), ranks));
  }
  const int index = local.value_or(*rank);
  try {
    require_cpu_quota(index + 1, orders.at("timed_threads"));
  } catch (const CaseError& error) {
    throw std::runtime_error(fmt::format("rank {}: {}: {}", *rank, name_of(error.status), error.what()));
  }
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

/// The start of a command that runs the shell script with these variables. It inherits no rank from a
/// launcher that started this program.
Command shell_with(Variables variables, const std::string& script) {
  for (const Names& names : {rank_names, size_names, local_rank_names}) {
    for (const char* name : names) variables[name] = "";
  }
  Command command{"/usr/bin/env"};
  for (const auto& [name, value] : variables) command.insert(command.end(), {"-u", name});
  for (const auto& [name, value] : variables) {
    if (!value.empty()) command.push_back(name + '=' + value);
  }
  command.insert(command.end(), {"/bin/sh", "-c", script, "sh"});
  return command;
}

fs::path make_private_folder() {
  std::error_code ignored;
  std::string name = fs::temp_directory_path(ignored) / "dnnsweep-XXXXXX";
  checked(mkdtemp(name.data()) ? 0 : -1, "make " + name);
  return fs::absolute(name);
}

Command launcher_command(const Launch& launch, const fs::path& folder) {
  const std::string count = fmt::to_string(launch.ranks);
  if (launch.launcher.empty()) {
    Command command = shell_with(one_host_variables(folder), "exec \"$@\"");
    command.insert(command.end(), {find_mpiexec(), "-n", count});
    return command;
  }
  std::string launcher = launch.launcher;
  constexpr std::string_view field = "{ranks}";
  for (std::size_t at = 0; (at = launcher.find(field, at)) != std::string::npos;)
    launcher.replace(at, field.size(), count);
  return shell_with({}, fmt::format("exec env {} \"$@\"", launcher));
}

}  // namespace

Rendezvous::Rendezvous(const Launch& launch)
    : launch_(launch),
      folder_(make_private_folder()),
      // Other hosts do not see this one's temporary folder.
      file_(launch.launcher.empty() ? folder_ / "ranks" : fs::absolute("." + folder_.filename().string())),
      remover_({folder_, file_}) {
  const std::string name = folder_;
  listener_ = attached_socket(folder_ / socket_name, SOCK_CLOEXEC, bind, "make a socket in " + name);
  checked(listen(listener_.get(), 1), "listen in " + name);
}

void Rendezvous::remove_socket() const {
  std::error_code ignored;
  remove(folder_ / socket_name, ignored);
}

std::vector<std::string> Rendezvous::command(const BackendProgram& program) const {
  const fs::path starter = find_program("dnnsweep-rank");
  if (starter.empty()) throw CaseError(Status::failed, "dnnsweep-rank is not beside dnnsweep or on PATH");
  Variables variables = preload_variables(program.library);
  if (launch_.launcher.empty()) {  // the workers get this program's LD_PRELOAD, not that of mpiexec
    const char* preload = std::getenv("LD_PRELOAD");
    variables.emplace("LD_PRELOAD", preload ? preload : "");
  }
  const Json orders{{"ranks", launch_.ranks},          {"threads", launch_.threads},
                    {"cores", launch_.cores},          {"devices", launch_.devices},
                    {"socket", folder_ / socket_name}, {"rendezvous", file_},
                    {"variables", variables},          {"timed_threads", launch_.timed_threads}};
  Command command = launcher_command(launch_, folder_);
  command.insert(command.end(), {starter, to_line(orders), program.path});
  return command;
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
